"""Synthetic rows that could have come from the training table."""
