"""How good a classifier is on a table, and why it predicts what it does."""
