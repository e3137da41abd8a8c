"""Scores classifiers on collections of real tables, all on the same splits."""
