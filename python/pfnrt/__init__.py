"""A compiled runtime for TabPFN and other prior-data fitted networks."""

from pfnrt._runtime import version as __version__
from pfnrt.classifier import TabPFNClassifier, load

__all__ = ["TabPFNClassifier", "__version__", "load"]
