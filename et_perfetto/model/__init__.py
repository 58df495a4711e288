"""The records that the layers pass to one another."""
