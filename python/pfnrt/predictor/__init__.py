"""The Predictor, with its decisions, drift and description."""

from pfnrt.predictor.predictor import Predictor

__all__ = ["Predictor"]
