"""Builds the meta-dataset: a bounded, seeded search on each table, which keeps every score."""

import json
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from rich.console import Console
from rich.progress import track
from threadpoolctl import threadpool_limits

from pfnrt.automl import pfn
from pfnrt.automl.candidate import PRIMITIVES, SLOTS, Candidate
from pfnrt.automl.estimators import ESTIMATORS, PFN
from pfnrt.automl.processes import wait
from pfnrt.automl.task import Task, prepare
from pfnrt.automl.trial import Outcome, Trial
from pfnrt_train.evaluation.datasets import read_folder

FIELDS = ("table", "round", *SLOTS, "settings", "status", "brier", "accuracy", "seconds")
BUDGET = 3.0
TRIAL_SECONDS = 1.0  # a slower validation leaves no time for the final fit
TUNED = 5  # estimators of each table
SEED = 0


def read_scores(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, keep_default_na=False, na_values=[""])


def leaders(scores: pd.DataFrame) -> list[str]:
    """One table's estimators that finished with their library's defaults, the best first."""
    usable = scores[(scores["round"] == 0) & (scores["status"] == "ok")].sort_values("brier")
    return [name for name in usable["estimator"] if name != PFN]


def _candidates(round_number: int, scores: pd.DataFrame) -> Iterator[Candidate]:
    """Round 0 is every estimator, and round 1 every other primitive in front of the best one.

    Each later round is one draw of the leaders' settings, the same draw on every table.
    """
    if round_number == 0:
        yield from (Candidate.usual(estimator.name) for estimator in ESTIMATORS)
    elif round_number == 1:
        best = Candidate.usual(leaders(scores)[0])
        for slot in ("selector", "preprocessor"):
            others = [p.name for p in SLOTS[slot] if p.name != getattr(best, slot)]
            yield from (replace(best, **{slot: name}) for name in others)  # type: ignore[arg-type]
    else:
        for name in leaders(scores)[:TUNED]:
            random = np.random.default_rng([SEED, round_number, *name.encode()])
            yield Candidate.usual(name, PRIMITIVES[name].draw(random))


def _try(task: Task, candidate: Candidate) -> Outcome:
    if candidate.estimator == PFN:
        return pfn.validate(task, time.perf_counter() + BUDGET * pfn.SHARE, 1, SEED)[0]
    trial = Trial(task, candidate, SEED, TRIAL_SECONDS, to_beat=0)
    while not wait([trial]):
        pass
    return trial.outcome()


def _row(outcome: Outcome) -> list[str]:
    candidate, status = outcome.candidate, outcome.status.partition(":")[0]
    scores = [
        f"{outcome.scores[name]:.5f}" if status == "ok" else "" for name in ("brier", "accuracy")
    ]
    settings = json.dumps(candidate.settings.get(candidate.estimator, {}))
    names = [getattr(candidate, slot) for slot in SLOTS]
    return [*names, settings, status, *scores, f"{outcome.seconds:.2f}"]


def search(folder: Path, scores: Path, rounds: int = 5) -> None:
    """Try pipelines on each table of FOLDER, adding to the CSV file SCORES. It resumes."""
    datasets = list(read_folder(folder))
    if not scores.exists():
        scores.write_text(",".join(FIELDS) + "\n")
    for round_number in range(rounds):
        known = read_scores(scores)
        done = set(known.loc[known["round"] == round_number, "table"])
        waiting = [dataset for dataset in datasets if dataset.name not in done]
        for dataset in track(waiting, f"Round {round_number}", console=Console(stderr=True)):
            task = prepare(dataset.features, dataset.labels, None, BUDGET, SEED)
            candidates = _candidates(round_number, known[known["table"] == dataset.name])
            with threadpool_limits(1):
                rows = [[dataset.name, round_number, *_row(_try(task, c))] for c in candidates]
            pd.DataFrame(rows).to_csv(scores, mode="a", header=False, index=False)
