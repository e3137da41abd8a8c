"""What each part of the default model scores alone.

python -m pfnrt_train.evaluation.ablation FOLDER all|small|long SPLITS
"""

import sys
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pfnrt import TabPFNClassifier, _runtime
from pfnrt.analysis.metrics import measure
from pfnrt.estimators.training import Training
from pfnrt.fitting.classification import FULL_ROWS, fit_parts
from pfnrt.fitting.mixing import Shares
from pfnrt.tables.frames import as_frame
from pfnrt.tables.reading import read_features
from pfnrt_train.evaluation import comparison
from pfnrt_train.evaluation.datasets import Dataset
from pfnrt_train.evaluation.silent_engine import SilentEngine


class Ablated(TabPFNClassifier):
    """Keeps the parts of its fit, so that they can be put together in other ways."""

    def _fit_model(
        self, training: Training, task: _runtime.Task, factors: NDArray[np.float64]
    ) -> _runtime.Fit:
        self.parts = fit_parts(training, task)
        return self.parts.assemble(factors)

    def variants(self) -> Iterator[tuple[str, _runtime.Predictor]]:
        parts, factors = self.parts, np.ones(len(self.classes_))
        prepared = parts.network.prepared
        led = parts.shares.network > 0.5
        context = parts.context if led else parts.network.fit(prepared.rows, FULL_ROWS)
        network = replace(parts, context=context, shares=Shares(trees=0)).assemble(factors)
        trees = replace(parts, shares=Shares(trees=1)).assemble(factors)
        silent = SilentEngine(prepared.training.model.sizes["outputs"])
        yield "regressions alone", _runtime.Predictor(network, silent, 1)
        yield "network alone", _runtime.Predictor(network, "float32", 1)
        yield "trees alone", _runtime.Predictor(trees if parts.grown else network, "float32", 1)
        yield "both", _runtime.Predictor(parts.assemble(factors), "float32", 1)


def ablate(dataset: Dataset, seed: int) -> Iterator[dict[str, object]]:
    """One result for each variant. A table too short for trees counts the network's as theirs."""
    train, test = dataset.split(seed)
    fitted = Ablated(n_threads=1, on_unseen="ignore")
    fitted.fit(dataset.features.iloc[train], dataset.labels[train])
    schema = fitted.parts.network.prepared.training.schema
    features, _ = read_features(schema, as_frame(dataset.features.iloc[test]))
    for name, predictor in fitted.variants():
        probabilities = np.zeros((len(test), dataset.classes))
        probabilities[:, fitted.classes_] = predictor.on_features(features, None)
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
