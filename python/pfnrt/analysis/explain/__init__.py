"""Shapley values and feature importance."""
