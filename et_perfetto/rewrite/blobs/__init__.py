"""Writes XNNPACK blobs that hold some of the nodes of another."""
