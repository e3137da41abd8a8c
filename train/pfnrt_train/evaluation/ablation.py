"""What each part of the default model scores alone.

python -m pfnrt_train.evaluation.ablation FOLDER all|small|long SPLITS
"""

import sys
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pfnrt import TabPFNClassifier, _runtime
from pfnrt.analysis.metrics import measure
from pfnrt.fitting import Request
from pfnrt.models.finding import open_model
from pfnrt_train.evaluation import comparison
from pfnrt_train.evaluation.datasets import Dataset
from pfnrt_train.recording import RecordingEngine

# Each variant's share for the trees, and whether its network is left out.
VARIANTS = {
    "regressions alone": (0.0, True),
    "network alone": (0.0, False),
    "trees alone": (1.0, False),
    "both": (None, False),
}


class Ablated(TabPFNClassifier):
    tree_share: float | None = None

    def _request(self, *arguments: Any, **options: Any) -> Request:
        return replace(super()._request(*arguments, **options), tree_share=self.tree_share)


def ablate(dataset: Dataset, seed: int) -> Iterator[dict[str, object]]:
    """One result for each variant. A table too short for trees counts the network's as theirs."""
    train, test = dataset.split(seed)
    model = Ablated(n_threads=1, on_unseen="ignore")
    silent = RecordingEngine(open_model(model.model).sizes["outputs"])
    for name, (tree_share, is_silent) in VARIANTS.items():
        model.tree_share = tree_share
        served = model.fit(dataset.features.iloc[train], dataset.labels[train]).predictor_
        predictor = _runtime.Predictor(served.stored, silent if is_silent else "float32", 1)
        features = served.features(dataset.features.iloc[test])
        probabilities = np.zeros((len(test), dataset.classes))
        probabilities[:, model.classes_] = predictor.on_features(features, None)
        scores = measure(dataset.labels[test], probabilities)
        yield {"method": name, "table": dataset.name, "split": seed, **scores}


def main(folder: str, only: str, splits: str) -> None:
    results = pd.DataFrame(
        result
        for dataset in comparison.gather([folder], only)
        for seed in range(int(splits))
        for result in ablate(dataset, seed)
    )
    print(comparison.summarise(results))


if __name__ == "__main__":
    main(*sys.argv[1:])
