"""What happens when a cell is none of its column's categories."""

import threading
import warnings
from collections import Counter
from collections.abc import Iterable, Sequence

from pfnrt.tables.cells import CellError

POLICIES = ("warn", "ignore", "error")
# A column, how many of its cells were unseen, the first of them, and its row.
Sighting = tuple[int, int, str, int]


def check_policy(on_unseen: str) -> str:
    if on_unseen not in POLICIES:
        raise ValueError(f"on_unseen must be {', '.join(POLICIES)}; not {on_unseen!r}")
    return on_unseen


class UnseenLog:
    def __init__(self, names: Sequence[str], on_unseen: str) -> None:
        self.policy = check_policy(on_unseen)
        self.counts: Counter[str] = Counter()  # by column
        self._firsts: dict[str, tuple[str, int]] = {}
        self._names, self._lock = names, threading.Lock()

    def sightings(self) -> list[Sighting]:
        return [(self._names.index(n), count, *self._firsts[n]) for n, count in self.counts.items()]

    def report(self, sightings: Iterable[Sighting]) -> None:
        for column, count, example, row in sightings:
            name = self._names[column]
            with self._lock:
                is_first = name not in self.counts
                self.counts[name] += count
                self._firsts.setdefault(name, (example, row))
            message = f"Column {name!r} has {example}, which is none of its training categories"
            if self.policy == "error":
                raise CellError(message, row)
            if self.policy == "warn" and is_first:
                warnings.warn(f"{message}: such cells count as missing", stacklevel=4)
