"""A class for each kind of model: how it is fitted, scored, described and drawn."""
