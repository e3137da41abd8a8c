"""How good a model is on a table, and why it predicts what it does."""
