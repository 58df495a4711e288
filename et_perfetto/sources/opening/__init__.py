"""Opens inputs, unwraps them, and tells their formats apart."""
