"""The trace processors: embedded WebAssembly, or a native shell."""
