"""Other packages' estimators, on this runtime: their users change one import."""

from pfnrt.compat.tabicl import TabICLClassifier, TabICLRegressor
from pfnrt.compat.tabpfn import TabPFNClassifier
from pfnrt.compat.tabpfn import VariedClassifier as VariedClassifier  # old pickles name it here

__all__ = ["TabICLClassifier", "TabICLRegressor", "TabPFNClassifier"]
