"""The meta-dataset as arrays: what is known of each table, and how each primitive did on it."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray

from pfnrt.automl.candidate import PRIMITIVES, SLOTS
from pfnrt.automl.meta_features import meta_features
from pfnrt.automl.primitive import Settings
from pfnrt.automl.task import prepare
from pfnrt.automl.text import embed
from pfnrt_train.evaluation.datasets import Dataset, read_folder
from tools.recommender.network import Nodes
from tools.recommender.search import BUDGET, SEED, leaders, read_scores

NAMES = list(PRIMITIVES)
SLOT_SIZES = [len(slot) for slot in SLOTS.values()]
SLOT_STARTS = np.cumsum(SLOT_SIZES)[:-1]
WORST_REGRET = 0.1  # in Brier score; also that of a trial that failed or ran out of time
STEP_MARGIN = 0.003  # what a further step must gain to count as better than none
FEWEST_TABLES = 10  # on which settings must have been tried, to become a default


@dataclass(frozen=True)
class MetaDataset:
    tables: list[str]
    nodes: Nodes
    regrets: NDArray[np.float32]  # (tables, primitives): Brier score above the slot's best
    primitives: torch.Tensor
    scores: pd.DataFrame


def is_paper_test(dataset: Dataset) -> bool:
    return dataset.entry["automl_paper_test"] == "1"


def _regrets(scores: pd.DataFrame) -> NDArray[np.float32]:
    """An estimator scores by its best settings, and a step by what it does for the leader.

    The leader's own scaler, if it needs one, counts as no preprocessor.
    """
    leader = leaders(scores)[0]
    briers = scores[scores["round"] != 1].groupby("estimator")["brier"].min()
    plain = scores[(scores["round"] == 0) & (scores["estimator"] == leader)].iloc[0]
    for slot in ("selector", "preprocessor"):
        steps = scores[(scores["round"] == 1) & (scores[slot] != plain[slot])]
        for name, brier in (*zip(steps[slot], steps["brier"], strict=True), plain[[slot, "brier"]]):
            briers[name] = brier + STEP_MARGIN
        briers[SLOTS[slot][0].name] = plain["brier"]
    parts = np.split(briers.reindex(NAMES).fillna(np.inf).to_numpy(), SLOT_STARTS)
    return np.concatenate([np.minimum(p - p.min(), WORST_REGRET) for p in parts], dtype=np.float32)


def best_settings(scores: pd.DataFrame) -> dict[str, Settings]:
    """For each primitive, the settings with the best mean gain over its library's own."""
    keys = ["table", "estimator"]
    plain = scores[scores["round"] == 0].set_index(keys)["brier"].rename("plain")
    drawn = scores[scores["round"] > 1].join(plain, on=keys)
    # Slow settings cost the search its time, but not its result.
    drawn["gain"] = (drawn["plain"] - drawn["brier"]).fillna(-STEP_MARGIN).clip(-0.02, 0.02)
    gains = drawn.groupby(["estimator", "settings"])["gain"].agg(["mean", "count"])
    gains = gains[(gains["count"] >= FEWEST_TABLES) & (gains["mean"] > 0)].sort_values("mean")
    chosen = {estimator: json.loads(settings) for estimator, settings in gains.index}
    return {name: chosen.get(name, {}) for name in NAMES}


def read_meta_dataset(folder: Path, path: Path) -> MetaDataset:
    """Without the tables that index.csv marks as `automl_paper_test`."""
    known = {d.name: d for d in read_folder(folder) if not is_paper_test(d)}
    scores = read_scores(path)
    scores = scores[scores["table"].isin(known)]
    by_table = dict(list(scores.groupby("table")))
    datasets = [dataset for name, dataset in known.items() if name in by_table]
    regrets = np.stack([_regrets(by_table[dataset.name]) for dataset in datasets])
    primitives = torch.tensor(np.stack([embed(p.description) for p in PRIMITIVES.values()]))
    best = [part.argmin(1) for part in np.split(regrets, SLOT_STARTS, 1)]
    slots = primitives.split(SLOT_SIZES)
    meta = [meta_features(prepare(d.features, d.labels, None, BUDGET, SEED)) for d in datasets]
    nodes = Nodes(
        torch.tensor(np.stack([embed(dataset.entry["description"]) for dataset in datasets])),
        torch.tensor(np.stack(meta)),
        torch.cat([slot[places] for slot, places in zip(slots, best, strict=True)], 1),
    )
    return MetaDataset([d.name for d in datasets], nodes, regrets, primitives, scores)
