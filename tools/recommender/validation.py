"""Cross-validates the graph network beside two plain rivals, on the meta-dataset's scores."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from sklearn.model_selection import RepeatedKFold

from pfnrt.automl.estimators import PFN
from tools.recommender.dataset import NAMES, SLOT_STARTS, read_meta_dataset
from tools.recommender.training import INPUTS, train

FOLDS, REPEATS = 5, 2


def _regrets(preferences: NDArray[Any], regrets: NDArray[Any]) -> dict[str, NDArray[Any]]:
    """Of what would be chosen, for each table."""
    *steps, estimators = np.split(np.arange(len(NAMES)), SLOT_STARTS)
    others = estimators[estimators != NAMES.index(PFN)]

    def best_of(columns: NDArray[Any]) -> NDArray[Any]:
        among, chosen = regrets[:, columns], preferences[:, columns].argmax(1)
        return among[np.arange(len(among)), chosen] - among.min(1)

    return {
        "estimator": best_of(estimators),
        "other than the PFN": best_of(others),
        "steps": sum(map(best_of, steps), np.zeros(len(regrets))),
    }


def validate(folder: Path, scores: Path) -> None:
    """Cross-validate the graph network beside two plain rivals: mean regrets, in Brier score."""
    data, found = read_meta_dataset(folder, scores), []
    folds = RepeatedKFold(n_splits=FOLDS, n_repeats=REPEATS, random_state=0)
    for seen, held in folds.split(data.tables):
        known, new, regrets = data.nodes[seen], data.nodes[held], data.regrets[seen]
        network = train(known, torch.tensor(regrets), data.primitives)
        distances = torch.cdist(new.meta / network.spread, known.meta / network.spread)
        preferences = {
            "best on average": -regrets.mean(0)[None].repeat(len(held), 0),
            "nearest table": -regrets[distances.argmin(1).numpy()],
        }
        for name, present in INPUTS.items():
            chances = network(known, new.text, new.meta, torch.tensor([present]))
            preferences[f"graph, {name}"] = chances.numpy()
        for name, preference in preferences.items():
            found.append(pd.DataFrame(_regrets(preference, data.regrets[held]) | {"by": name}))
    print(pd.concat(found).groupby("by", sort=False).mean().to_string(float_format="{:.4f}".format))
