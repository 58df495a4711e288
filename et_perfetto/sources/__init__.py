"""Readers. Each turns one format into records, and derives nothing."""
