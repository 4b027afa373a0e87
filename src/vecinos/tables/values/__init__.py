"""What a column holds, and the value of each of its cells."""
