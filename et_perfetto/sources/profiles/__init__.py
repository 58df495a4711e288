"""Readers of saved profiles, snapshots and memory traces."""
