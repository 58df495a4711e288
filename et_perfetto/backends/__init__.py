"""All that we know of each backend."""
