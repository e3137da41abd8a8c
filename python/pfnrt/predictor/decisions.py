"""A user's threshold and positive class, as the runtime's Decision."""

from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pfnrt import _runtime
from pfnrt.tables.matching import listing

NO_AND_YES = ([0, 1], [-1, 1], ["no", "yes"], ["n", "y"])
CLEARLY_RARER = 0.8  # of the next class's rows


def _meaning(label: Any) -> Any:
    """Files spell one boolean or number in several ways."""
    text = str(getattr(label, "value", label))  # an enumeration's, as a file holds it
    number = _runtime.parse_plain_number(text)
    return {"true": 1, "false": 0}.get(text.lower(), text) if number is None else number


def find_class(classes: NDArray[Any], label: Any) -> int | None:
    """The place of the class that is spelled as `label` is, or else has its meaning."""
    for key in (str, _meaning):
        if key(label) in (keys := [key(known) for known in classes.tolist()]):
            return keys.index(key(label))
    return None


def positive_class(classes: NDArray[Any], label: Any) -> int:
    if len(classes) == 0:
        raise ValueError("A regression has no positive class")
    if (place := find_class(classes, label)) is None:
        known = listing(classes.tolist())
        raise ValueError(f"The positive class {label!r} is none of the classes: {known}")
    return place


def usual_positive(
    classes: NDArray[Any], totals: ArrayLike | None, must_be_clear: bool = False
) -> int:
    """1, True or "yes" if the classes are such, and otherwise the rarest."""
    if [_meaning(str(label).lower()) for label in classes.tolist()] in NO_AND_YES:
        return 1
    totals = np.ones(len(classes)) if totals is None else np.asarray(totals, float)
    rarest, second = np.sort(totals)[:2]
    if must_be_clear and rarest > CLEARLY_RARER * second:
        raise ValueError(
            "No class is clearly the rarest, so name the one that the threshold is for, with "
            f"positive: {listing(classes.tolist())}"
        )
    return _runtime.rarest_class(totals)


def positive_of_fit(fit: _runtime.Fit, classes: NDArray[Any], codes: NDArray[Any]) -> int:
    """A file that is too old to have one takes the usual class for these labels' `codes`."""
    if fit.summary or fit.decision.is_named or fit.task.is_regression or len(codes) == 0:
        return fit.decision.positive
    return usual_positive(classes, np.bincount(codes.astype(np.intp), minlength=len(classes)))


def make_decision(
    classes: NDArray[Any],
    threshold: Any,
    positive: Any,
    class_totals: ArrayLike | None = None,
    inherited: _runtime.Decision | None = None,
) -> _runtime.Decision:
    """What is None is taken from `inherited`. A regression has no `classes`."""
    if len(classes) == 0:
        if threshold is not None or positive is not None:
            raise ValueError("A regression has no threshold or positive class")
        return _runtime.Decision()
    is_number = isinstance(threshold, Real) and not isinstance(threshold, bool)
    if threshold is not None and not (is_number and 0 <= threshold <= 1):
        raise ValueError(f"threshold must be a probability from 0 to 1, not {threshold!r}")

    if positive is not None:
        place = positive_class(classes, positive)
    elif inherited and (inherited.is_named or threshold is None):
        place = inherited.positive
    else:
        place = usual_positive(classes, class_totals, must_be_clear=threshold is not None)
    if inherited and inherited.threshold is not None and threshold is None:
        if place != inherited.positive:
            raise ValueError(f"The threshold is for another class than {positive!r}: give one too")
        threshold = inherited.threshold
    was_named = inherited is not None and inherited.is_named
    is_named = was_named or positive is not None or threshold is not None
    return _runtime.Decision(place, is_named, None if threshold is None else float(threshold))
