"""Results as text, plots and an HTML page."""
