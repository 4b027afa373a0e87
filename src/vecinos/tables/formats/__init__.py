"""From the bytes of each format, or from a frame, to a grid of cells."""
