"""Compares what two files store, for proof.py: their fields, and their weights and blobs."""
