"""One reader per input format, and the adapters for live objects."""
