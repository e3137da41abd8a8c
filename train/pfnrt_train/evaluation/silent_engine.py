"""An engine that leaves the network out, for ablations."""

import numpy as np
from numpy.typing import NDArray


class SilentEngine:
    """Outputs of zero leave the recipe's own answer, which is the network's input."""

    def __init__(self, outputs: int) -> None:
        self.outputs = outputs

    def encode(self, rows: NDArray[np.float32], report: object) -> None:
        pass

    def query(self, rows: NDArray[np.float32]) -> NDArray[np.float32]:
        return np.zeros((*rows.shape[:2], self.outputs), np.float32)
