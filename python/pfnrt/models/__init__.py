"""Finds a model's weights, and converts a published checkpoint on its first use."""
