"""Cross-validation that matches use, beside baselines on the same folds."""

import os
import warnings
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor

from pfnrt import _runtime
from pfnrt.analysis.evaluate.baselines import Baselines
from pfnrt.analysis.evaluate.cautions import find_cautions
from pfnrt.analysis.evaluate.dataset import Dataset, read_dataset, read_for_fit
from pfnrt.analysis.evaluate.methods import COMPILED, Candidate, Fitted, last_step, of_predictor
from pfnrt.analysis.evaluate.results import Findings
from pfnrt.analysis.evaluate.scoring import Result, Scorer
from pfnrt.analysis.evaluate.splits import Fold, make_folds
from pfnrt.analysis.evaluate.thresholds import checked_costs
from pfnrt.analysis.explain.importance import PREDICTIONS, permutation_importance
from pfnrt.analysis.explanation import seed_of
from pfnrt.analysis.report import wording
from pfnrt.analysis.subjects import Floats, Indices, subject_of
from pfnrt.estimators.base import TabPFNEstimator
from pfnrt.predictor.decisions import positive_class, positive_of_fit, usual_positive
from pfnrt.predictor.predictor import Predictor
from pfnrt.support.extras import require_extra
from pfnrt.support.parameters import positive as positive_integer
from pfnrt.support.parameters import thread_limit
from pfnrt.support.progress import progress_bar


class Evaluation(Findings):
    """What `evaluate` returns. Print it to see a table of the scores."""

    def report(self, path: str | os.PathLike[str] | None = None, title: str = "Evaluation") -> str:
        """Returns an HTML page with this `title`, and saves it if it is given a `path`."""
        require_extra("report", "A report")
        from pfnrt.analysis.report.page import page

        html = page(self, title)
        if path is not None:
            Path(path).write_text(html, encoding="utf-8")
        return html

    def __repr__(self) -> str:
        return wording.summary(self)


def _importance(
    candidate: Candidate, fitted: Fitted, fold: Fold, folds: int, random: np.random.Generator
) -> Floats:
    data = candidate.data.as_rates()
    background = None if candidate.is_own else candidate.table(fold.training)
    subject = subject_of(fitted.model, candidate.table(fold.held), background)
    targets, weights = data.targets[fold.held], data.weights[fold.held]
    if not data.is_regression:
        targets = np.searchsorted(np.unique(data.targets[fold.training]), targets)
    return permutation_importance(subject, targets, random, weights, PREDICTIONS // folds)


def _scorer(
    data: Dataset, held: Indices, label: Any, decision: _runtime.Decision, has_costs: bool
) -> Scorer:
    """Unless one is named here or in the estimator, the rarest scored class is positive.

    Costs find a threshold to store, so they are for the class that a classifier would take.
    """
    if label is not None:
        return Scorer(data, positive_class(data.classes, label), decision)
    if data.is_regression or decision.is_named:
        return Scorer(data, decision.positive, decision)
    rows = np.bincount(data.targets)
    if has_costs:
        return Scorer(data, usual_positive(data.classes, rows), decision)
    scored = np.unique(data.targets[held])
    return Scorer(data, int(scored[_runtime.rarest_class(rows[scored])]), decision)


def _check_arguments(estimator: Any, folds: Any, groups: Any, time: Any) -> None:
    is_estimator = hasattr(estimator, "get_params") and not isinstance(estimator, type)
    if not is_estimator or not (is_classifier(estimator) or is_regressor(estimator)):
        raise ValueError(
            "evaluate takes a classifier or a regressor first, as in "
            f"evaluate(TabPFNClassifier(), X, y); not a {type(estimator).__name__}"
        )
    if is_classifier(estimator) and not hasattr(estimator, "predict_proba"):
        raise ValueError(f"This {type(estimator).__name__} has no predict_proba to score")
    if positive_integer("folds", folds) < 2:
        raise ValueError("folds must be at least 2")
    if groups is not None and time is not None:
        raise ValueError("Validate by group or by time, not both")


def _evaluate_as_it_is(
    predictor: Predictor, data: Dataset, positive: Any, with_importance: bool, seed: int, costs: Any
) -> Evaluation:
    rows, result = np.arange(len(data.targets)), Result()
    fold, fitted = Fold(rows[:0], rows), of_predictor(predictor, data.frame.take)
    if positive is None:
        place = positive_of_fit(predictor.stored, data.classes, data.targets)
    else:
        place = positive_class(data.classes, positive)
    scorer, rises = Scorer(data, place, predictor.decision), np.zeros(len(data.places))
    scorer.score(fitted, fold, result)
    if with_importance:
        subject, random = subject_of(predictor, data.frame), np.random.default_rng(seed)
        rates = data.as_rates()
        rises = permutation_importance(subject, rates.targets, random, rates.weights)
    return Evaluation(scorer, [fold], predictor, {"pfnrt": result}, rises, costs, warnings=[])


def evaluate(
    estimator: Any,
    X: Any,
    y: Any,
    folds: int = 5,
    with_peers: bool = True,
    with_importance: bool = False,
    *,
    with_compiled: bool = False,
    groups: Any = None,
    time: Any = None,
    sample_weight: Any = None,
    exposure: Any = None,
    positive: Any = None,
    costs: Mapping[str, float] | None = None,
    random_state: int | np.random.RandomState | None = 0,
) -> Evaluation:
    """Cross-validates `estimator` on the table X and the targets y, beside some baselines.

    Parameters
    ----------
    estimator : This is a classifier, a regressor, or a Pipeline that ends in one. A `Predictor` or
        a .pfn file is scored as it is on all of X, with no folds or baselines.
    folds, random_state : These set the number of folds, and seed them.
    with_peers : This also scores a linear model, gradient boosting and a constant.
    with_importance : This measures each column's permutation importance.
    with_compiled : This also compiles each fold's fit, and scores that.
    groups : This names the person or thing that each row describes, or the column that does, which
        is then no feature. Each fold is scored on groups that it did not train on.
    time : This gives each row's date or number, or names that column. Each fold is scored on rows
        that are later than those it trained on.
    sample_weight : This weights the rows, both in the fits and in the scores.
    exposure : This gives each row's exposure, for a regression. A method that takes none is fitted
        to the rates, with the exposures as weights.
    positive : Precision, recall and thresholds are for this class. None takes the estimator's
        positive class, or else the rarest.
    costs : Costs such as {"missed": 10, "false_alarm": 1} are used to find the `best_threshold`.
    """
    if isinstance(estimator, str | os.PathLike):
        estimator = Predictor(estimator)
    is_fit = isinstance(estimator, Predictor)
    if not is_fit:
        _check_arguments(estimator, folds, groups, time)
    predicts_numbers = estimator.is_regression if is_fit else is_regressor(estimator)
    seed, stated_costs = seed_of(random_state), checked_costs(costs, predicts_numbers)
    if exposure is not None and not predicts_numbers:
        raise ValueError("Only a regression takes an exposure")
    if is_fit:
        if with_compiled or groups is not None or time is not None:
            raise ValueError("A saved fit is scored as it is, with no groups, time or compiling")
        predictor = estimator.with_own_log()
        data = read_for_fit(predictor, X, y, sample_weight, exposure)
        return _evaluate_as_it_is(predictor, data, positive, with_importance, seed, stated_costs)

    threads = getattr(last_step(estimator)[1], "n_threads", None)
    declared = estimator.categorical_features if isinstance(estimator, TabPFNEstimator) else None
    data = read_dataset(X, y, predicts_numbers, declared, groups, time, sample_weight, exposure)
    splits = make_folds(data.targets, data.is_regression, folds, seed, data.groups, data.times)
    held = np.concatenate([fold.held for fold in splits])
    candidate = Candidate(estimator, X, data)
    scorer = _scorer(data, held, positive, candidate.decision, costs is not None)
    for caution in (cautions := find_cautions(data.as_rates())):
        warnings.warn(caution, stacklevel=2)

    usable = _runtime.usable_threads(thread_limit(threads))
    others = Baselines(data.as_rates(), usable).by_name() if with_peers else {}
    compiled = f"{candidate.name}{COMPILED}"
    results = {name: Result() for name in [candidate.name, *[compiled] * with_compiled, *others]}
    rises, random = np.zeros(len(data.places)), np.random.default_rng(seed)
    for done, fold in enumerate(splits):
        with progress_bar() as bar:  # one for each fold, since compiling shows its own
            bar.add_task("Cross-validating", total=len(splits), completed=done)
            fitted = scorer.fit_and_score(candidate.fit, fold, results[candidate.name])
            if with_importance:
                rises += _importance(candidate, fitted, fold, len(splits), random) / len(splits)
            for name, fit in others.items():
                scorer.fit_and_score(fit, fold, results[name])
        if with_compiled:
            student = partial(candidate.compile, fitted, seed=seed, threads=threads)
            try:
                scorer.fit_and_score(student, fold, results[compiled])
            except ValueError as error:  # the other scores are worth having
                warnings.warn(f"The compiled fit is not scored. {error}", stacklevel=2)
                with_compiled = False
                del results[compiled]

    own = fitted.model if candidate.is_own else None
    return Evaluation(scorer, splits, own, results, rises, stated_costs, cautions)
