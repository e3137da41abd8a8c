"""What an evaluation's HTML page says, and in which order."""

from collections.abc import Callable
from dataclasses import asdict

import numpy as np
from matplotlib.axes import Axes

from pfnrt import _runtime
from pfnrt.analysis.evaluate.methods import COMPILE_SHARE, COMPILED
from pfnrt.analysis.evaluate.results import Findings
from pfnrt.analysis.formatting import CLASS_SCORES, NUMBER_SCORES, POSITIVE_SCORES
from pfnrt.analysis.report import markup, wording
from pfnrt.analysis.report.markup import section, table
from pfnrt.analysis.report.plots import amounts, classes, reasons, style
from pfnrt.analysis.report.wording import tabulate

Plot = tuple[str, str, Callable[[Axes, Findings], None]]  # a title, a caption and what draws it


def _spread(found: Findings) -> str:
    return "Mean ± standard deviation over the folds. " * (found.folds > 1)


def _plots(found: Findings, *plots: Plot) -> str:
    if found.importance.any():
        caption = f"What {found.name} relies on most, on held-out rows."
        plots += (("Feature importance", caption, reasons.importance),)
    return markup.side_by_side(
        section(title, caption, markup.figure(style.drawn(draw, found), title))
        for title, caption, draw in plots
    )


def _of_classes(found: Findings) -> list[str]:
    positive, is_binary = f"“{found.classes[found.positive]}”", len(found.classes) == 2
    plots: list[Plot] = []
    if (found.targets == found.positive).any():
        caption = f"Of {positive}, at every threshold. The dotted line is a guess."
        plots.append(("Precision and recall", caption, classes.precision_recall))
    caption = "On the dotted line, probabilities mean what they say."
    plots.append(("Calibration", caption, classes.calibration))
    if np.ptp(found.targets):  # later periods may hold one class alone
        caption = f"Of {positive}." if is_binary else "The mean of each class against the rest."
        plots.append(("ROC", f"{caption} Higher is better.", classes.roc))
    plots.append(("Confusion", f"Rows by class and {found.name}'s prediction.", classes.confusion))
    return [
        section(
            "Quality",
            f"{_spread(found)}Lower is better in the last two. Calibration is that of "
            f"{positive if is_binary else 'the predicted class'}.",
            table(wording.scores(found, CLASS_SCORES)),
        ),
        section(
            "Classes",
            f"Precision and recall are those of the labels that {found.name} predicts.",
            table(tabulate(found.balance)),
        ),
        section(
            f"Finding {positive}",
            "Precision is the share of flagged rows that are of this class, and recall the share "
            "of the class that is flagged. "
            f"{wording.decision(found)} Average precision covers every threshold.",
            table(wording.scores(found, POSITIVE_SCORES)),
        ),
        section(
            "Thresholds",
            f"What follows from flagging each held-out row whose probability of {positive}, by "
            f"{found.name}, is at least the threshold. {wording.best_threshold(found)}",
            table(tabulate(found.thresholds)),
        ),
        _plots(found, *plots),
    ]


def _of_amounts(found: Findings) -> list[str]:
    scores = table(wording.scores(found, NUMBER_SCORES))
    sections = [
        section(
            "Quality", f"{_spread(found)}Lower is better in RMSE, MAE, deviance and width.", scores
        )
    ]
    if not np.isnan(found.scores["coverage"]):
        caption = f"How often a held-out target fell within {found.name}'s central intervals."
        sections.append(section("Intervals", caption, table(tabulate(found.intervals))))
    caption = (
        f"A model without bias has the real total in each tenth of {found.name}'s predictions."
    )
    sections.append(section("Totals", caption, table(wording.totals(found))))
    sample = f" A sample of {amounts.MOST_DOTS:,} rows." * (len(found.targets) > amounts.MOST_DOTS)
    plots: list[Plot] = [
        (
            "Predicted against actual",
            f"The dotted line is no error.{sample}",
            amounts.predicted_against_actual,
        ),
        ("Residuals", "A curve is a bias; a fan is an error that varies.", amounts.residuals),
        ("Totals by tenth", "Bars of unequal height are a bias, or chance.", amounts.totals),
    ]
    return [*sections, _plots(found, *plots)]


def _speed(found: Findings) -> str:
    caption = "Medians over the folds, from Python, each by its fast path on an array of numbers."
    if found.runs_on:
        caption += f" pfnrt ran on its {found.runs_on}."
    else:
        caption += f" {found.name} got the table as it was given."
    if found.boosting:
        caption += f" Gradient boosting is {found.boosting}, untuned."
    if f"{found.name}{COMPILED}" in found.results:
        caption += (
            f" A compiled fit's time is that of compiling, with {COMPILE_SHARE:.0%} of the usual "
            "budget; the whole budget may score better."
        )
    return section("Speed", caption, table(wording.scores(found, wording.TIMES)))


def _folds(found: Findings) -> str:
    title = "Periods" if found.split == "time" else "Folds"
    return section(
        title, f"The rows and scores of {found.name} in each.", table(wording.folds(found))
    )


def page(found: Findings, title: str) -> str:
    reader = "pfnrt" if found.runs_on else "the baselines"
    sections = [
        *(_of_amounts(found) if found.is_regression else _of_classes(found)),
        *([] if found.split == "none" else [_folds(found)]),
        _speed(found),
        section(
            "Columns",
            f"How {reader} read each column, or why it was left out.",
            table(tabulate([asdict(column) for column in found.columns]), is_prose=True),
        ),
    ]
    subtitle = f"{wording.describe(found)}. pfnrt {_runtime.version}."
    return markup.document(title, subtitle, found.warnings, sections)
