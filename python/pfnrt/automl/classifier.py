"""The estimator that finds its own pipeline within a time budget."""

import math
import time
from contextlib import closing
from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import threadpool_limits

from pfnrt import _runtime
from pfnrt.automl import pfn, recommender
from pfnrt.automl.rival import Rival
from pfnrt.automl.search import Search
from pfnrt.automl.task import Task, prepare
from pfnrt.automl.text import TextModel
from pfnrt.automl.trial import Outcome
from pfnrt.estimators.classifier import TabPFNClassifier
from pfnrt.estimators.encoder import TableEncoder
from pfnrt.support.parameters import thread_limit
from pfnrt.tables.schema import Schema
from pfnrt.tables.unseen import UnseenLog

WIND_UP = 0.02  # of the budget: for ending the last trials, and reading their models
MOST_SECONDS = 86_400
SCORES = ("brier", "accuracy", "auc", "log_loss")
PFN_WEIGHTS = (1.0, 0.75, 0.5, 0.25, 0.0)


def pfn_weight(task: Task, of_pfn: Any, of_rival: Any) -> float:
    """The rival is the best of many on these rows, so its gains count one standard error less."""

    def cautious_change(weight: float) -> float:
        changes = task.errors(weight * of_pfn + (1 - weight) * of_rival) - task.errors(of_pfn)
        return float(changes.mean() + changes.std() / math.sqrt(len(changes)))

    return min(PFN_WEIGHTS, key=cautious_change)


def _entry(outcome: Outcome) -> dict[str, Any]:
    return {
        "pipeline": str(outcome.candidate),
        **{name: outcome.scores.get(name) for name in SCORES},
        "seconds": outcome.seconds,
        "status": outcome.status,
    }


def _twin(step: Any) -> Any:
    """Fitting it again leaves `step` alone. copy.copy would have the PFN encode its rows anew."""
    twin = object.__new__(type(step))
    vars(twin).update(vars(step))
    return twin


def _behind_encoder(encoder: TableEncoder, model: Rival | TabPFNClassifier) -> Pipeline:
    """A pipeline that takes the user's tables."""
    steps = model.pipeline.steps if isinstance(model, Rival) else [("estimator", model)]
    twins = [(name, _twin(step)) for name, step in (("table", encoder), *steps)]
    return Pipeline(twins).set_params(table__dense=isinstance(model, Rival))


@dataclass(eq=False, repr=False)
class AutoClassifier(ClassifierMixin, BaseEstimator):
    """Recommends a pipeline, tunes it until a deadline, and averages it with pfnrt's network.

    Parameters
    ----------
    time_budget : `fit` takes this many seconds, up to 86,400, once its models have been loaded.
    n_threads, categorical_features : These are as in `TabPFNClassifier`. A thread runs one trial.
    text_model : This folder has the model that reads descriptions. None downloads it when needed.
    random_state : This seeds the split and the search. Results still vary, as the clock ends it.

    Attributes
    ----------
    pipeline_ : This is the best single scikit-learn pipeline, which takes the same tables.
    pfn_weight_ : This is the network's blend weight. The best other pipeline has the rest.
    leaderboard_ : This has a dict for each pipeline that was tried, with the best first.
    timings_ : This has the seconds that each stage took.
    """

    time_budget: float = 3.0
    n_threads: int | None = None
    categorical_features: Any = None
    text_model: TextModel = None
    random_state: int | np.random.RandomState | None = 0

    _rival_takes_dense = True  # the first release's pickles lack it

    def fit(self, X: Any, y: Any, description: str | None = None) -> Self:
        """Runs the search. `description` says in plain words what the rows and columns are."""
        budget = self.time_budget
        is_number = isinstance(budget, Real) and not isinstance(budget, bool)
        if not is_number or not 0 < budget <= MOST_SECONDS:
            raise ValueError(f"time_budget must be over 0 and at most 86,400 s, not {budget!r}")
        threads = _runtime.usable_threads(thread_limit(self.n_threads))
        seed = check_random_state(self.random_state).randint(2**31)
        marks = {"": time.perf_counter()}
        recommender.load_models(description, self.text_model)
        start = marks["loading"] = time.perf_counter()
        with threadpool_limits(1):  # each trial is one process; also, OpenMP's pool cannot fork
            task = prepare(X, y, self.categorical_features, budget, seed)
            marks["reading"] = time.perf_counter()
            recommendation = recommender.rank(task, description, self.text_model)
            marks["recommending"] = time.perf_counter()
            deadline = start + (1 - WIND_UP) * budget
            with closing(Search(task, recommendation, deadline, threads, seed)) as search:
                search.start(threads - 1)
                of_pfn, fitted = pfn.validate(task, start + pfn.SHARE * budget, threads, seed)
                marks["PFN"] = time.perf_counter()
                if not task.has_text:  # or that was the default model already
                    search.add_default_model(of_pfn.seconds)
                search.finish()

        # In a pickle of an earlier release, the PFN and the rival are pipelines.
        self._encoder, self._pfn, self.pfn_weight_ = task.encoder, fitted[-1], 1.0
        self._rival: Rival | TabPFNClassifier | None = None
        self._best = self._pfn  # the one of them that is `pipeline_`
        if search.winner:
            of_rival, self._rival = search.winner
            self._rival_takes_dense = of_rival.candidate.takes_dense
            self.pfn_weight_ = pfn_weight(task, of_pfn.probabilities, of_rival.probabilities)
            if of_rival.brier < of_pfn.brier:
                self._best = self._rival
            elif self.pfn_weight_ == 1:
                self._rival = None
        self.pipeline_ = _behind_encoder(self._encoder, self._best)
        outcomes = sorted([of_pfn, *search.outcomes], key=lambda o: (o.status != "ok", o.brier))
        self.leaderboard_ = [_entry(outcome) for outcome in outcomes]
        self.classes_ = task.classes
        task.encoder.layout_.publish(self)
        marks["searching"] = time.perf_counter()
        self.timings_ = dict(zip(list(marks)[1:], np.diff([*marks.values()]).tolist(), strict=True))
        return self

    @property
    def schema(self) -> Schema:
        """How the columns are read, for pfnrt's own clients."""
        return self._encoder.layout_.schema

    def predict_proba(self, X: Any) -> NDArray[np.float32]:
        """Returns each row's class probabilities, in the order of `classes_`."""
        check_is_fitted(self)
        frame = self._encoder.layout_.checked(self, X)
        codes, unseen = self._encoder.read(frame)
        UnseenLog(self.schema.names, "warn").report(unseen)
        probabilities = np.zeros((len(codes), len(self.classes_)), np.float32)
        if self.pfn_weight_ > 0:
            of_pfn = self._pfn.predict_proba(self._encoder.with_text(codes, frame))
            probabilities += self.pfn_weight_ * of_pfn
        if self._rival and self.pfn_weight_ < 1 and len(codes):
            table = self._encoder.expand(codes) if self._rival_takes_dense else codes
            with config_context(transform_output="default"):  # as it was fitted
                of_rival = self._rival.predict_proba(table)
            probabilities += (1 - self.pfn_weight_) * of_rival
        return probabilities

    def predict(self, X: Any) -> NDArray[Any]:
        """Returns each row's likeliest label."""
        winners = self.predict_proba(X).argmax(axis=1)
        return self.classes_[winners]

    def __getstate__(self) -> dict[str, Any]:
        state = dict(vars(self))
        if "_best" in state:
            del state["pipeline_"]
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        if "_best" in state:
            self.pipeline_ = _behind_encoder(self._encoder, self._best)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.non_deterministic = True
        return tags
