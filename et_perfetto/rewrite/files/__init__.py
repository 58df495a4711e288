"""Writes a changed program back to its file."""
