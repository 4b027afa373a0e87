"""The index of sparse rows."""
