"""Tells a column that numbers its rows from one that measures them."""

import re

import numpy as np
from numpy.typing import NDArray

ROWS_TO_JUDGE = 20  # in fewer, values that never repeat prove nothing
NAMED = re.compile(
    r"(?i:(|.*[\W_])(id|uid|uuid|index|idx|key|no|nr)\.?|row_?(id|names?|num(ber)?)?|unnamed: 0|)"
    r"|.*[a-z](Id|ID|No|Key)|(?i:id[\W_].*)|__index_level_\d+__"
)
# Written as one word. Ordinary words end in "id" too.
JOINED = re.compile(r"(?i)[a-z]{3,}id")
ORDINARY = re.compile(r"(?i).*(aid|bid|oid|acid|valid|grid|fluid|liquid|solid|lipid|humid|rapid)")
# These could be measurements, unless they count up without a gap.
COUNTED = re.compile(r"(?i).*(id|idx|index|key|no|nr|num|number)|id.*")


def is_named_as_id(name: str) -> bool:
    return bool(NAMED.fullmatch(name) or (JOINED.fullmatch(name) and not ORDINARY.fullmatch(name)))


def is_identifier(name: str, values: NDArray[np.float64]) -> bool:
    named = is_named_as_id(name)
    if len(values) < ROWS_TO_JUDGE or not (named or COUNTED.fullmatch(name)):
        return False
    if not np.isfinite(values).all() or (values % 1).any() or len(np.unique(values)) < len(values):
        return False
    return bool(named or np.ptp(values) == len(values) - 1)
