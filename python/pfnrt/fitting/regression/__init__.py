"""The steps that only a regression takes."""
