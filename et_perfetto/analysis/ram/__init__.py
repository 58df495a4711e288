"""The RAM that a program takes besides its planned arenas."""
