"""Records to Perfetto packets."""
