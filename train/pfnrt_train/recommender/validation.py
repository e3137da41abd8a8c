"""Cross-validates the graph network beside two plain rivals, on the meta-dataset's scores."""

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from sklearn.model_selection import RepeatedKFold

from pfnrt.automl.estimators import PFN
from pfnrt_train.recommender.dataset import NAMES, SLOT_STARTS, MetaDataset
from pfnrt_train.recommender.training import INPUTS, train

FOLDS, REPEATS = 5, 2


def _regrets(preferences: NDArray[Any], regrets: NDArray[Any]) -> dict[str, NDArray[Any]]:
    """Of what would be chosen, for each table."""
    *steps, estimators = np.split(np.arange(len(NAMES)), SLOT_STARTS)
    others = estimators[estimators != NAMES.index(PFN)]

    def best_of(columns: NDArray[Any], tries: int = 1) -> NDArray[Any]:
        chosen = np.argsort(-preferences[:, columns], axis=1, kind="stable")[:, :tries]
        among = regrets[:, columns]
        return np.take_along_axis(among, chosen, 1).min(1) - among.min(1)

    return {
        "estimator": best_of(estimators),
        "other than the PFN": best_of(others),
        "best of three others": best_of(others, 3),
        "steps": sum(map(best_of, steps), np.zeros(len(regrets))),
    }


def cross_validate(data: MetaDataset) -> pd.DataFrame:
    """Mean regrets, in Brier score."""
    found = defaultdict(list)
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
            found[name].append(pd.DataFrame(_regrets(preference, data.regrets[held])))
    return pd.DataFrame({name: pd.concat(parts).mean() for name, parts in found.items()}).T
