"""The PFN's part in a search. It runs in the caller's process, on as many rows as time allows.

So there is a model to return even if no trial ends.
"""

import time

from sklearn.base import clone
from sklearn.pipeline import Pipeline

from pfnrt.automl.candidate import Candidate, DefaultModel
from pfnrt.automl.estimators import PFN
from pfnrt.automl.task import Task
from pfnrt.automl.trial import Outcome, scored

SHARE = 0.5  # of the budget
PROBE_ROWS = 256
CONTEXT_ROWS = 3072  # more would need a second context, and twice the time
# The cost grows as the rows squared from the probe's size, and nearly cubed at a context's.
EARLY_POWER, LATE_POWER = 2.0, 2.7


def validate(task: Task, deadline: float, threads: int, seed: int) -> tuple[Outcome, Pipeline]:
    """The validation scores, and a fitted pipeline that takes tables like `task.for_pfn`."""
    start, labels = time.perf_counter(), task.labels
    model = DefaultModel.of(task.encoder.categories_).build(seed)
    model.set_params(estimator__n_threads=threads)
    if not task.has_text:  # the network alone is several times quicker, but reads no words
        model.set_params(estimator__model="compact")
    least = max(PROBE_ROWS, len(task.classes))

    def affordable(rows: int, took: float, seconds: float, power: float) -> int:
        return max(rows, min(CONTEXT_ROWS, int(rows * (max(seconds, 0) / took) ** (1 / power))))

    rows = len(task.folds[-1][0])
    if len(labels) > least:
        clone(model).fit(task.for_pfn[:least], labels[:least])
        now = time.perf_counter()
        for_a_fold = 0.4 * (deadline - now) / len(task.folds)
        rows = min(rows, affordable(least, now - start, for_a_fold, EARLY_POWER))

    began = time.perf_counter()
    probabilities, fitted = task.validate(model, task.for_pfn, max(rows, least) + 1)
    now = time.perf_counter()
    outcome = scored(task, Candidate.usual(PFN), probabilities, now - start)
    more = affordable(rows, (now - began) / len(task.folds), deadline - now, LATE_POWER)
    if more > rows or len(labels) <= least:
        rows = max(more, least)
        fitted = model.fit(task.for_pfn[:rows], labels[:rows])
    return outcome, fitted
