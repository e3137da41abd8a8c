"""Measures a student's answers against its teacher's, and says which differences are too large."""

import numpy as np
from scipy.special import log_softmax

from pfnrt import _runtime
from pfnrt.compiler.student.fidelity import Fidelity, describe
from pfnrt.support.statistics import Floats
from pfnrt.tables.anonymity import two_digits

Pair = Floats  # (2, rows, outputs): the teacher's answers, and the student's
Measures = dict[str, float]
Limits = dict[str, tuple[float, float]]

# The range of each measure that is not poor: over all rows, and over a part or past the range.
OVERALL: Limits = {
    "explained": (0.9, 1),
    "relative_error": (0, 0.15),
    "total": (0.97, 1.03),
    "cover": (0.85, 1),
    "flipped": (0, 0.25),
}
IN_PART: Limits = {
    "explained": (0.8, 1),
    "relative_error": (0, 0.3),
    "total": (0.8, 1.2),
    "cover": (0.75, 1),
    "flipped": (0, 0.3),
}
# A regression's total for the real rows is set to its teacher's, so other rows must bear it out.
ON_SYNTHETIC: Limits = {"explained": (0.8, 1), "total": (0.95, 1.05)}
BEST = {"relative_error": 0, "total": 1, "cover": 1, "agreement": 1}  # of what is given by part
FEWEST_FLIPS = 10  # fewer say nothing
MOST_PARTS, FEWEST_PART_ROWS = 10, 20
CONSTANT = 1e-6  # a teacher that varies less than this is easy to follow
INTERVAL = (0.05, 0.95)


def explained_share(scores: Pair, are_logits: bool) -> float:
    """For a regression only the first score counts, and it is standardised."""
    if not are_logits:
        taught, learnt = scores[:, :, 0]
        missed, variation = np.mean((learnt - taught) ** 2), taught.var()
    else:
        taught, learnt = log_softmax(scores.astype(float), axis=2)
        weights = np.exp(taught)
        missed = (weights * (taught - learnt)).sum(axis=1).mean()
        variation = (weights * (taught - np.log(weights.mean(axis=0)))).sum(axis=1).mean()
    return float(1 - missed / max(variation, CONSTANT))


def _chance_below(quantiles: Floats, values: Floats, or_equal: bool) -> Floats:
    """By each row's own quantiles, between which the chance rises in a line."""
    levels, rows = np.array(_runtime.quantile_levels), np.arange(len(values))
    passed = (quantiles <= values[:, None] if or_equal else quantiles < values[:, None]).sum(axis=1)
    upper = np.clip(passed, 1, len(levels) - 1)
    low, high = quantiles[rows, upper - 1], quantiles[rows, upper]
    along = np.divide(values - low, high - low, out=np.zeros(len(rows)), where=high > low)
    chances = levels[upper - 1] + along * (levels[upper] - levels[upper - 1])
    return np.select([passed == 0, passed == len(levels)], [0, 1], chances)


class Comparison:
    def __init__(self, task: _runtime.Task, decision: _runtime.Decision, real: Pair) -> None:
        self._task, self._decision, self._real = task, decision, real
        self._output = 0 if task.is_regression else decision.positive
        answers = real[0, :, self._output]
        # Beside an answer that is next to nothing, any difference would be huge.
        if task.is_regression:
            self._least_size = task.mean_unit or answers.std() or task.scale or 1
        else:
            self._least_size = max(answers.mean(), CONSTANT)

    def fidelity(self, past: Pair, held_out: Pair) -> Fidelity:
        """`past` are rows just past the real ones' range, and `held_out` were not trained on."""
        overall, problems = self._judge("On the teacher's rows", self._real, OVERALL)
        parts, worst = self._parts(), {}
        by_part = {name: self._measure(part) for name, part in parts.items()}
        for measure, best in BEST.items():
            if parts and measure in overall:
                name = max(parts, key=lambda name: abs(by_part[name][measure] - best))
                worst[measure] = {"part": name, "value": by_part[name][measure]}
                problems += _problems(f"On {name}", {measure: by_part[name][measure]}, IN_PART)
        past_range, of_past = self._judge("Just past the range of those rows", past, IN_PART)
        problems += of_past
        limits = ON_SYNTHETIC if self._task.is_regression else {"explained": IN_PART["explained"]}
        synthetic, of_synthetic = self._judge("On new synthetic rows", held_out, limits)
        problems += of_synthetic
        rows = self._real.shape[1]
        return Fidelity(
            rows,
            **overall,
            worst=worst,
            past_range=past_range,
            synthetic=synthetic,
            problems=problems,
        )

    def _judge(self, where: str, pair: Pair, limits: Limits) -> tuple[Measures, list[str]]:
        found = self._measure(pair) | {"explained": self._explained(pair)}
        if not self._task.is_regression:
            found["flipped"], flips = self._flips(pair)
            if flips < FEWEST_FLIPS:
                limits = limits | {"flipped": (0, 1)}
        return found, _problems(where, found, limits)

    def _explained(self, pair: Pair) -> float:
        if self._task.is_regression:
            return explained_share(pair / self._least_size, False)
        return explained_share(np.log(pair + np.finfo(np.float32).tiny), True)

    def _measure(self, pair: Pair) -> Measures:
        taught, learnt = pair[:, :, self._output]
        errors, sizes = learnt - taught, np.abs(taught)
        found = {
            "mean_error": np.abs(errors).mean(),
            "relative_error": np.mean(np.abs(errors) / np.maximum(sizes, self._least_size)),
            "total": 1 + errors.mean() / max(sizes.mean(), self._least_size),
        }
        if not self._task.is_regression:
            found["mean_error"] = np.abs(pair[1] - pair[0]).sum(axis=1).mean() / 2
            found["agreement"] = np.mean(np.equal(*map(self._decision.choose, pair)))
        elif self._task.has_quantiles:
            low, high = (pair[1, :, 1 + _runtime.quantile_levels.index(q)] for q in INTERVAL)
            quantiles = pair[0, :, 1:]
            found["cover"] = np.mean(
                _chance_below(quantiles, high, True) - _chance_below(quantiles, low, False)
            )
        return {name: float(value) for name, value in found.items()}

    def _flips(self, pair: Pair) -> tuple[float, int]:
        """Their share, and their number."""
        taught, learnt = map(self._decision.choose, pair)
        usual, flips = np.bincount(taught).argmax(), int(np.sum(taught != learnt))
        return flips / max(int(np.sum((taught != usual) | (learnt != usual))), 1), flips

    def _parts(self) -> dict[str, Pair]:
        """By the size of the teacher's answer: tenths, or fewer parts of a short table."""
        answers = self._real[0, :, self._output]
        count = min(len(answers) // FEWEST_PART_ROWS, MOST_PARTS)
        parts = np.array_split(np.argsort(answers, kind="stable"), count) if count > 1 else []
        named = {}
        for place, rows in enumerate(parts, 1):
            # The ends of a part would be single rows' answers.
            usual = two_digits(answers[rows].mean())
            name = f"the {len(rows):,} rows where the teacher says about {usual:g}"
            named[f"{name} (part {place} of {count})"] = self._real[:, rows]
        return named


def _problems(where: str, measures: Measures, limits: Limits) -> list[str]:
    poor = {
        name: measures[name]
        for name, (low, high) in limits.items()
        if name in measures and not low <= round(measures[name], 6) <= high
    }
    return [f"{where}, it {describe(poor)}."] if poor else []
