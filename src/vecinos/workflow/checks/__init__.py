"""Findings about the data or the model that only the user can judge."""
