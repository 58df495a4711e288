"""Searches for other instructions, blobs and constants that compute the same bits in less RAM. It writes nothing."""
