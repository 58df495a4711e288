"""FlatBuffers, JSON streams and pickles, with no knowledge of any schema."""
