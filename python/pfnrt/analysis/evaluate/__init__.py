"""The steps of cross-validation, and its results."""
