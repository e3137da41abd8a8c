"""Compiles a fitted model into a student: a small network that answers as the model does."""
