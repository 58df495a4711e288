"""Decides which inputs belong together, and runs the readers and analyses in order."""
