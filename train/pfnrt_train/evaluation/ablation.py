"""What the network adds to the head-start recipe's experts.

python -m pfnrt_train.evaluation.ablation FOLDER SPLITS
"""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pfnrt import TabPFNClassifier, _runtime
from pfnrt.models import cache_folder
from pfnrt_train.evaluation import comparison
from pfnrt_train.evaluation.protocol import Method
from pfnrt_train.prior import MAX_CLASSES
from pfnrt_train.recipes.head_start import EXPERTS, OUTPUTS

NAMES = (
    "Gaussian on ranks",
    "linear on ranks",
    "linear on z-scores",
    "Gaussian on z-scores",
    "Laplace on z-scores",
    "Laplace on ranks",
)


class FixedMix:
    """The recipe with an engine whose gates are constant: `weights` of 1 are the untrained mix."""

    def __init__(self, weights: NDArray[Any]) -> None:
        self.outputs = np.zeros(OUTPUTS, np.float32)
        self.outputs[MAX_CLASSES:-1] = np.concatenate([(weights - 1) / 4, (weights - 1) / 2])

    def encode(self, rows: NDArray[np.float32]) -> None:
        pass

    def query(self, rows: NDArray[np.float32]) -> NDArray[np.float32]:
        return np.tile(self.outputs, (*rows.shape[:2], 1))

    def fit(self, X: Any, y: Any) -> None:
        self.fitted = TabPFNClassifier("compact", 1, n_threads=1).fit(X, y).predictor_
        self.predictor = _runtime.Predictor(self.fitted.stored, self, 1)

    def predict_proba(self, X: Any) -> NDArray[np.float32]:
        return self.predictor.on_features(self.fitted.features(X), None)


def _mix(name: str, weights: NDArray[Any]) -> Method:
    return Method(name, f"head-start {name}", lambda *_: FixedMix(weights))


def main(folder: str, splits: str) -> None:
    methods = [_mix(name, EXPERTS * row) for name, row in zip(NAMES, np.eye(EXPERTS), strict=True)]
    methods.append(_mix("untrained mix", np.ones(EXPERTS)))
    methods += comparison.model_methods(["compact"], [1, 4, 32], ["auto"])
    datasets = comparison.gather([folder], "small")
    results = comparison.compare(methods, datasets, int(splits), 1, cache_folder() / "scores")
    print(comparison.summarise(results))


if __name__ == "__main__":
    main(*sys.argv[1:])
