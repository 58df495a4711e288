"""Makes smaller plans."""
