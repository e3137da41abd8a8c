"""How good a model is on a table, and why it predicts what it does."""

BACKGROUND_ROWS = 32  # that an explained row is compared with, by default
