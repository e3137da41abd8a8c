"""How the default model is fitted: a network and boosted trees, weighed by held-out rows."""
