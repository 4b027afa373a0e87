"""Indexes of dense numeric rows."""
