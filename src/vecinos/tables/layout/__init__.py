"""Finding the header and the records in a grid, among titles, totals and notes."""
