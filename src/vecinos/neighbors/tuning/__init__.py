"""Choosing k, feature weights, thresholds and ranges from the training rows."""
