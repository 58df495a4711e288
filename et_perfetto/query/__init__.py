"""The engines, the SQL package and the reports."""
