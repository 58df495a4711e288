"""All that we know of each backend, in one place. `registry.annotate` is the way in."""
