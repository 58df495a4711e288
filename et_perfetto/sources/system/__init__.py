"""Reads a system trace from Android or Linux, as far as joining it needs."""
