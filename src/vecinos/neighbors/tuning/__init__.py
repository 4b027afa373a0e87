"""Choosing k, feature weights and thresholds from the training rows."""
