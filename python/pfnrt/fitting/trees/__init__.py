"""Boosted trees, grown by LightGBM and stored as the runtime's Forest."""
