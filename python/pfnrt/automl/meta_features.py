"""A fixed-length summary of a table. Past its sizes, it reads only a sample of bounded cost."""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

from pfnrt.automl.task import Task

SAMPLE_ROWS, SAMPLE_COLUMNS = 600, 64
COUNT = 28


def _landmarks(scores: NDArray[np.float64], targets: NDArray[np.intp]) -> list[float]:
    """The accuracy of five quick learners: the linear one's, then the others' lead over it."""
    known, held, seen, truth = scores[::2], scores[1::2], targets[::2], targets[1::2]
    indicators = (seen[:, None] == np.arange(targets.max() + 1)).astype(float)
    gram = known.T @ known + 10 * np.eye(known.shape[1])
    weights = np.linalg.solve(gram, known.T @ (indicators - indicators.mean(0)))
    guesses = [
        (held @ weights + indicators.mean(0)).argmax(1),
        seen[cdist(held, known, "sqeuclidean").argmin(1)],
        GaussianNB(var_smoothing=0.01).fit(known, seen).predict(held),
        DecisionTreeClassifier(max_depth=2, random_state=0).fit(known, seen).predict(held),
        DecisionTreeClassifier(max_depth=12, random_state=0).fit(known, seen).predict(held),
    ]
    linear, *others = [float(np.mean(guess == truth)) for guess in guesses]
    return [linear, *(accuracy - linear for accuracy in others)]


def meta_features(task: Task) -> NDArray[np.float32]:
    (rows, columns), width, classes = task.codes.shape, task.dense.shape[1], len(task.classes)
    shares = np.bincount(task.targets) / rows
    targets, sample = task.targets[:SAMPLE_ROWS], task.dense[:SAMPLE_ROWS]
    sample = sample[:, :: -(-width // SAMPLE_COLUMNS)]
    sample = sample[:, np.ptp(sample, axis=0) > 0]
    if sample.size == 0:
        sample = np.arange(len(targets), dtype=float)[:, None]
    scores = (sample - sample.mean(0)) / np.maximum(sample.std(0), 1e-30)
    distinct = 1 + (np.diff(np.sort(sample, 0), axis=0) > 0).sum(0)
    members = (targets[:, None] == np.arange(classes)).astype(float)
    explained = ((members.T @ scores) ** 2 / np.maximum(members.sum(0), 1)[:, None]).sum(0)
    explained /= len(targets)  # of each column's variance, by the classes
    correlations = scores.T @ scores / len(scores)
    with np.errstate(all="ignore"):
        summary = [
            *np.log([rows, columns, width, classes, rows / width, rows * width * classes]),
            len(task.encoder.categories_) / columns,
            np.isnan(task.codes[:SAMPLE_ROWS]).mean() ** 0.5,
            shares.max(),
            np.log(shares.min() * rows),
            -(shares @ np.log(shares)) / np.log(classes),
            np.mean(distinct == 2),
            np.log(distinct).mean(),
            np.mean(sample == 0),
            len(np.unique(sample, axis=0)) / len(sample),
            np.log1p(np.abs((scores**3).mean(0))).mean(),
            np.log1p((scores**4).mean(0)).mean(),
            np.log1p(sample.std(0)).std(),
            np.abs(correlations - np.eye(len(correlations))).mean(),
            np.linalg.eigvalsh(correlations)[-1] / len(correlations),
            explained.mean() ** 0.5,
            explained.max() ** 0.5,
            explained.max() / max(explained.sum(), 1e-9),
            *_landmarks(scores, targets),
        ]
    return np.nan_to_num(np.array(summary, np.float32))
