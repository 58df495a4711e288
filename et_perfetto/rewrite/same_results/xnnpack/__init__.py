"""Looks into calls of XNNPACK: every stored field, the geometry of each node, and what XNNPACK fuses."""
