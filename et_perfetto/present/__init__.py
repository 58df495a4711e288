"""Rows to text, files and pages, and the way into the Perfetto UI."""
