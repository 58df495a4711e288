"""Qualcomm's backend, QNN. Its blob is closed, so all that we know comes from its options and its events."""
