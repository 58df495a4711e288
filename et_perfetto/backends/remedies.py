"""What a gate advises about memory that only one backend has."""

# Only Ethos-U has a fast scratch, and this option of its compiler sizes it.
SMALLER_FAST_SCRATCH = "Compile with a smaller --arena-cache-size."
