"""Scores regressors on many tables: errors, totals, intervals and likelihood, beside CatBoost's."""

import time
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from catboost import CatBoostRegressor
from numpy.typing import NDArray

from pfnrt import TabPFNRegressor, _runtime
from pfnrt.analysis import metrics
from pfnrt.models.finding import open_model
from pfnrt_train.evaluation.baselines import QUIET_CATBOOST, category_codes
from pfnrt_train.evaluation.datasets import Dataset, Split
from pfnrt_train.evaluation.protocol import Method, model_key
from pfnrt_train.recording import RecordingEngine

Floats = NDArray[np.float64]

QUANTILES = [0.05, 0.5, 0.95]
QUANTILE_LOSS = f"MultiQuantile:alpha={','.join(map(str, QUANTILES))}"
POISSON_LOSS, TWEEDIE_LOSS = "Poisson", f"Tweedie:variance_power={metrics.TWEEDIE_POWER}"
LONG_ROWS = 5000  # a longer table that comes with splits uses only the first few
HALVED_ONCE_ROWS = 1200  # a longer table that comes without is halved once
DEVIANCES = ["poisson_deviance", "tweedie_deviance"]
SHOWN = ["rmse", "log_likelihood", "coverage", "training_total", "total_ratio", "worst_tenth"]


def log_likelihood(targets: Floats, quantiles: Floats) -> Floats:
    """By row, of a density that is even between the runtime's quantiles, with exponential tails."""
    levels, rows = np.array(_runtime.quantile_levels), np.arange(len(targets))
    densities = np.diff(levels) / np.maximum(np.diff(quantiles), 1e-12)
    above = (targets[:, None] > quantiles[:, 1:-1]).sum(axis=1)
    beyond = np.maximum(quantiles[:, 0] - targets, targets - quantiles[:, -1]).clip(0)
    density = densities[rows, above]
    return np.asarray(np.log(density) - beyond * density / levels[0])


def mean_scores(dataset: Dataset, rows: NDArray[np.int64], means: Floats) -> dict[str, float]:
    """Totals are the predicted over the real, also in each tenth of the predictions."""
    targets, weights = dataset.targets[rows], np.ones(len(rows))
    powers = metrics.deviance_powers(dataset.targets)
    tenths = metrics.totals_by_tenth(targets, means, weights)
    return {
        "rmse": float(np.sqrt(np.mean(np.square(targets - means)))),
        **metrics.measure_amounts(targets, means, weights, powers),
        **{f"tenth_{number}": tenth["ratio"] for number, tenth in enumerate(tenths, 1)},
    }


def quantile_scores(targets: Floats, quantiles: Floats) -> dict[str, float]:
    errors, levels = targets[:, None] - quantiles, np.array(QUANTILES)
    return {
        "pinball": float(np.maximum(levels * errors, (levels - 1) * errors).mean()),
        "coverage": float(np.mean((errors[:, 0] >= 0) & (errors[:, -1] <= 0))),
    }


def _run_model(model: str, dataset: Dataset, split: Split, threads: int) -> dict[str, float]:
    (train, test), start = split, time.process_time()
    regressor = TabPFNRegressor(model, n_threads=threads, on_unseen="ignore")
    predictor = regressor.fit(dataset.features.iloc[train], dataset.targets[train]).predictor_
    scores = {"fit_cpu": time.process_time() - start}
    fitted = predictor.predict(dataset.features.iloc[train])
    scores["training_total"] = mean_scores(dataset, train, fitted)["total_ratio"]
    features, targets = predictor.features(dataset.features.iloc[test]), dataset.targets[test]
    engine = RecordingEngine(open_model(model).sizes["outputs"])
    silent = _runtime.Predictor(predictor.stored, engine, threads)
    for suffix, answer in (("", predictor.answers_for), ("_without_network", silent.on_features)):
        answers = answer(features, QUANTILES)
        found = mean_scores(dataset, test, answers[:, 0]) | quantile_scores(targets, answers[:, 1:])
        kept = ("rmse", "pinball", "coverage") if suffix else found
        scores |= {name + suffix: found[name] for name in kept}
    quantiles = predictor.answers_for(features, list(_runtime.quantile_levels))[:, 1:]
    return scores | {"log_likelihood": float(log_likelihood(targets, quantiles).mean())}


def _run_catboost(loss: str, dataset: Dataset, split: Split, threads: int) -> dict[str, float]:
    (train, test), table = split, category_codes(dataset.features)
    booster = CatBoostRegressor(
        loss_function=loss, cat_features=dataset.categorical, thread_count=threads, **QUIET_CATBOOST
    )
    # These losses start from a mean of 1, and can diverge if that is far off.
    unit = dataset.targets[train].mean() if loss in (POISSON_LOSS, TWEEDIE_LOSS) else 1
    booster.fit(table.iloc[train], dataset.targets[train] / unit)
    predicted = unit * booster.predict(table.iloc[test])
    if loss == QUANTILE_LOSS:
        return quantile_scores(dataset.targets[test], predicted)
    return mean_scores(dataset, test, predicted)


def _has_zeros(dataset: Dataset) -> bool:
    """And a long tail, as amounts and counts do."""
    targets = dataset.targets
    return bool(targets.min() == 0 and targets.mean() > metrics.SKEWED * np.median(targets))


def _has_counts(dataset: Dataset) -> bool:
    return _has_zeros(dataset) and "poisson_deviance" in metrics.deviance_powers(dataset.targets)


def _catboost(name: str, loss: str, **options: Any) -> Method:
    return Method(name, f"{name}-with-totals", partial(_run_catboost, loss), **options)


BASELINES = [
    _catboost("catboost", "RMSE"),
    _catboost("catboost-quantiles", QUANTILE_LOSS, most_splits=1),
    _catboost("catboost-poisson", POISSON_LOSS, suits=_has_counts),
    _catboost("catboost-tweedie", TWEEDIE_LOSS, suits=_has_zeros),
]


def model_method(model: str) -> Method:
    return Method(model, model_key(model), partial(_run_model, model))


def splits_of(dataset: Dataset, count: int) -> list[Split]:
    """`count` halvings of a short table, or that many of a long table's own splits."""
    rows = np.arange(len(dataset.labels))
    if dataset.test_rows is None:
        return dataset.halvings(count if len(rows) <= HALVED_ONCE_ROWS else 1)
    tests = dataset.test_rows[: count if len(rows) > LONG_ROWS else None]
    return [(np.setdiff1d(rows, test), test) for test in tests]


def _ratio(ours: pd.Series, theirs: pd.Series) -> str:
    """Of the means over the splits that both have, for each table."""
    means = pd.concat([ours, theirs], axis=1).dropna().groupby("table").mean()
    ratios = means.iloc[:, 0] / means.iloc[:, 1]
    return (
        f"geometric mean {np.exp(np.log(ratios).mean()):.3f}, median {ratios.median():.3f}, "
        f"worst {ratios.max():.2f}, lower on {(ratios < 1).sum()} of {len(ratios)} tables"
    )


def _by_table(means: pd.DataFrame) -> str:
    """The worst tenth is the one whose total is furthest from the real one."""
    tenths = means.filter(like="tenth_").dropna(how="all")
    worst = [row[(row - 1).abs().idxmax()] for _, row in tenths.iterrows()]
    shown = means.assign(worst_tenth=pd.Series(worst, tenths.index, float))
    columns = [name for name in (*SHOWN, *DEVIANCES, "fit_cpu") if name in shown]
    return str(shown[columns].to_string(float_format="{:.4g}".format, na_rep=""))


def summarise(results: pd.DataFrame) -> str:
    runs = {
        name: rows.drop(columns="method").set_index(["table", "split"]).dropna(axis=1, how="all")
        for name, rows in results.groupby("method", sort=False)
    }
    baselines = {method.name: runs[method.name] for method in BASELINES if method.name in runs}
    lines = []
    for name, ours in runs.items():
        means = ours.groupby("table").mean()
        if name not in baselines:
            lines += [str(name), _by_table(means)]
            for score in ours.filter(["rmse", "pinball", *DEVIANCES]):
                peers = {p: theirs[score] for p, theirs in baselines.items() if score in theirs}
                if score not in DEVIANCES:
                    peers["its inputs"] = ours[f"{score}_without_network"]
                lines += [f"{score} over {p}: {_ratio(ours[score], s)}" for p, s in peers.items()]
        for score, shares in means.filter(like="coverage").items():
            lines.append(
                f"{name}, {score} of 90% intervals: mean {shares.mean():.3f}, "
                f"from {shares.min():.3f} to {shares.max():.3f}"
            )
    return "\n".join(lines)
