"""Arm's Ethos-U NPU."""
