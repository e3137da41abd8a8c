"""pfnrt compare"""

from pathlib import Path
from typing import Annotated, Any

import numpy as np
from typer import Argument, Option, echo

from pfnrt.analysis.formatting import NONE, TITLES, aligned, amount, as_json, plain
from pfnrt.cli import fitting as fits
from pfnrt.cli import options as opt
from pfnrt.files.arranging import needed_columns, whole_for
from pfnrt.files.opening import open_table
from pfnrt.files.reading import read_test

ROWS_NAMED = 5


def _scores(found: dict[str, Any]) -> str:
    if not found["scores"]:
        return "No row has a label, so there are no scores."
    lines = [["", "Old", "New", "Difference", "95% interval", ""]]
    for name, score in found["scores"].items():
        like = np.fmax(score["old"], score["new"])
        old, new, difference, low, high = (
            amount(score[key], like) for key in ("old", "new", "difference", "low", "high")
        )
        if (old, new) != (NONE, NONE):
            interval = NONE if low == NONE else f"{low} to {high}"
            lines.append([TITLES[name], old, new, difference, interval, score["verdict"]])
    note = f"On {found['labelled_rows']:,} labelled rows."
    if "positive" in found:
        note += f" Precision and recall are those of {plain(found['positive'])}."
    return f"{aligned(lines)}\n{note}"


def _changes(found: dict[str, Any]) -> str:
    if "moves" in found:
        median, largest = (amount(move) for move in found["moves"].values())
        return f"The predictions move by {median} in the median, and {largest} at most."
    lines = [["Old to new", "Rows", "Now right", "Now wrong", "Such as rows"]]
    for change in found["changes"]:
        counts = [f"{change[key]:,}" for key in ("count", "now_right", "now_wrong")]
        examples = ", ".join(map(str, change["rows"][:ROWS_NAMED]))
        lines.append([f"{change['old']} to {change['new']}", *counts, examples])
    total = sum(change["count"] for change in found["changes"])
    return f"{total:,} of {found['rows']:,} decisions change." + f"\n{aligned(lines)}" * (total > 0)


def compare(
    old: Annotated[Path, Argument(help="The .pfn file in use.")],
    new: Annotated[Path, Argument(help="Its successor.")],
    data: opt.TableFile,
    target: opt.SavedTarget = None,
    weight: Annotated[str | None, Option(help="A column of row weights.")] = None,
    group: Annotated[
        str | None, Option(help="A column that says which rows are of one person or thing.")
    ] = None,
    exposure: Annotated[str | None, Option(help="That column, for fits that had one.")] = None,
    costs: opt.Costs = None,
    json: opt.Json = False,
    *,
    files: opt.FileOptions,
    running: opt.Running,
) -> None:
    """Score two fits on rows that neither has seen, and list the decisions that change."""
    from pfnrt.analysis.evaluate import comparison
    from pfnrt.analysis.evaluate.thresholds import checked_costs

    fits.check_files(None, old, new, data)
    both = before, after = fits.open_fit(old, running), fits.open_fit(new, running)
    comparison.class_order(before, after)
    stated_costs = checked_costs(opt.read_costs(costs), before.is_regression)
    takes_exposure = [bool(each.stored.task.exposure[0]) for each in both]
    if any(takes_exposure) != (exposure is not None):
        raise ValueError("Give --exposure if either fit had one, and only then")
    needed = needed_columns(before.schema, after.schema)
    roles = opt.given(weight=weight, group=group, exposure=exposure)
    with open_table(data, files, needed, running.threads, keeps_empty_rows=True) as table:
        recorded = filter(None, (each.info["target"] for each in reversed(both)))
        target = target or next((name for name in recorded if table.matches(name)), None)
        for_new = whole_for(table, after.schema)
        test = read_test(table, before, target, **roles)
    exposures = test.per_row.pop("exposure", None)
    answers = [
        each.exposed_answers(frame, [], exposures) if is_exposed else each.answers(frame)
        for each, frame, is_exposed in zip(
            both, (test.features, for_new), takes_exposure, strict=True
        )
    ]
    found = comparison.compare(before, after, answers, test.targets, stated_costs, **test.per_row)
    echo(as_json(found) if json else f"{_scores(found)}\n\n{_changes(found)}")
