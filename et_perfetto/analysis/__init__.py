"""Pure functions from what a reader found to the records that the trace holds."""
