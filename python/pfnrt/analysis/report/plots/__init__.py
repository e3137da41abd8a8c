"""Figures, without pyplot or its global state. Users' names are drawn as plain text."""
