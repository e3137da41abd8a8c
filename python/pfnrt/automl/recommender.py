"""Recommends a pipeline without fitting any, from a description, a table, or both."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from pfnrt.automl import meta_features, text
from pfnrt.automl.candidate import PRIMITIVES, SLOTS, Candidate
from pfnrt.automl.estimators import PFN, refusing
from pfnrt.automl.primitive import Settings
from pfnrt.automl.task import Task, prepare
from pfnrt.estimators.classifier import TabPFNClassifier
from pfnrt.estimators.encoder import TableEncoder
from pfnrt.support.extras import require_extra

RECOMMENDER = Path(__file__).parents[1] / "weights" / "recommender.onnx"
SAMPLED_SECONDS = 3.0  # `recommend` reads as many rows as this budget would


@dataclass(frozen=True)
class Recommendation:
    chances: dict[str, float]  # of each primitive, to be the best of its slot
    defaults: dict[str, Settings]
    ruled_out: set[str]

    def ranking(self, slot: str) -> list[str]:
        names = [p.name for p in SLOTS[slot] if p.name not in self.ruled_out]
        return sorted(names, key=lambda name: -self.chances[name])

    def usual(self, estimator: str) -> Candidate:
        return Candidate.usual(estimator, self.defaults.get(estimator))

    def whole(self, estimator: str) -> Candidate:
        """The estimator behind the recommended steps. With none, it keeps the scaler it needs."""
        selector, preprocessor = (self.ranking(slot)[0] for slot in ("selector", "preprocessor"))
        usual = self.usual(estimator)
        if PRIMITIVES[preprocessor].prototype is None:
            preprocessor = usual.preprocessor
        return Candidate(selector, preprocessor, estimator, usual.settings)

    def searchable(self) -> list[str]:
        return [name for name in self.ranking("estimator") if name != PFN]


@cache
def _open_recommender() -> tuple[Any, dict[str, Any]]:
    session = text.open_session(RECOMMENDER)
    return session, json.loads(session.get_modelmeta().custom_metadata_map["primitives"])


def load_models(description: str | None, text_model: text.TextModel) -> None:
    """The one-time costs."""
    if not isinstance(description, str | None):
        raise ValueError(f"description must be text, not {type(description).__name__}")
    require_extra("cpu", "The recommender")
    _open_recommender()
    if description and description.strip():
        text.open_text_model(text_model)


def rank(task: Task | None, description: str | None, text_model: text.TextModel) -> Recommendation:
    session, primitives = _open_recommender()
    described = bool(description and description.strip())
    inputs = {
        "text": text.embed(str(description), text_model) if described else np.zeros(text.WIDTH),
        "meta": meta_features.meta_features(task) if task else np.zeros(meta_features.COUNT),
        "present": [described, task is not None],
    }
    chances = session.run(None, {k: np.array([v], np.float32) for k, v in inputs.items()})[0][0]
    ruled_out = refusing(np.bincount(task.targets), task.dense.shape[1]) if task else set()
    by_name = dict(zip(primitives, chances.tolist(), strict=True))
    return Recommendation(by_name, primitives, ruled_out)


def recommend(
    X: Any = None,
    y: Any = None,
    description: str | None = None,
    *,
    categorical_features: Any = None,
    text_model: text.TextModel = None,
) -> Pipeline:
    """Returns an unfitted pipeline that suits X and y, a `description` of them, or both.

    `categorical_features` and `text_model` are as in `AutoClassifier`.
    """
    if isinstance(X, str):
        raise ValueError("X is a table: pass the text as recommend(description=...)")
    if X is None and not (description and str(description).strip()):
        raise ValueError("recommend needs X and y, a description, or both")
    load_models(description, text_model)
    task = None if X is None else prepare(X, y, categorical_features, SAMPLED_SECONDS, 0)
    recommendation = rank(task, description, text_model)
    estimator = recommendation.ranking("estimator")[0]
    if estimator == PFN:
        classifier = TabPFNClassifier(categorical_features=categorical_features)
        return Pipeline([("estimator", classifier)])
    steps = recommendation.whole(estimator).build(seed=0).steps
    return Pipeline([("table", TableEncoder(categorical_features)), *steps])
