"""The runtime's figures of drift, as dicts and sentences."""

from collections.abc import Sequence

from pfnrt import _runtime

ANSWERS = "(answers)"  # stands beside the columns' names
NOTABLE_SHARE = 0.01
SHARED = ("moved", "rows", "distance", "recent_distance")
OF_A_COLUMN = ("gaps", "training_gaps", "out_of_range", "unseen")
OF_ANSWERS = ("mean", "training_mean")

Figures = dict[str, bool | int | float | str | None]


def name_of(drift: _runtime.Drift, columns: Sequence[str]) -> str:
    return ANSWERS if drift.column is None else columns[drift.column]


def _figures(drift: _runtime.Drift, classes: Sequence[str]) -> Figures:
    own = OF_ANSWERS if drift.column is None else OF_A_COLUMN
    found = {name: getattr(drift, name) for name in (*SHARED, *own)}
    if drift.column is None and drift.rows == 0:
        found["mean"] = None
    return found | {"class": classes[drift.output]} if drift.column is None and classes else found


def by_name(
    drifts: Sequence[_runtime.Drift], columns: Sequence[str], classes: Sequence[str]
) -> dict[str, Figures]:
    """A column that the fit does not read has counted no rows."""
    unread: Figures = {**dict.fromkeys(SHARED + OF_A_COLUMN, 0.0), "moved": False, "rows": 0}
    counted = {name_of(drift, columns): _figures(drift, classes) for drift in drifts}
    return {name: dict(unread) for name in columns} | counted


def evidence(drift: _runtime.Drift, classes: Sequence[str]) -> str:
    """The plainest sign that it has moved."""
    if drift.column is None:
        what = f"probability of {classes[drift.output]!r}" if classes else "prediction"
        return f"the mean {what} is {drift.mean:.3g}, against {drift.training_mean:.3g} in training"
    of_gaps = f"{drift.gaps:.0%} are missing, against {drift.training_gaps:.0%} in training"
    notable = max(NOTABLE_SHARE, drift.distance / 10)  # a smaller share would not explain it
    signs = {
        of_gaps: abs(drift.gaps - drift.training_gaps),
        f"{drift.out_of_range:.0%} are outside the training range": drift.out_of_range,
        f"{drift.unseen:.0%} are none of the training categories": drift.unseen,
        "the values are distributed differently from training": notable,
    }
    return max(signs, key=signs.__getitem__)


def sentence(drift: _runtime.Drift, columns: Sequence[str], classes: Sequence[str]) -> str:
    signs = f"in {drift.rows:,} rows, {evidence(drift, classes)}"
    if drift.column is None:
        return f"The answers have moved: {signs}"
    return f"Column {columns[drift.column]!r} has moved: {signs}"
