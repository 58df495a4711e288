"""Finds where a dump lies in a system trace: at what time, and on which threads."""
