"""Lifetimes, occupancy and packing of planned arenas."""
