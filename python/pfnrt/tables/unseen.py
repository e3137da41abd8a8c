"""What happens when a cell is none of its column's categories."""

import threading
import warnings
from collections import Counter
from collections.abc import Iterable, Sequence

POLICIES = ("warn", "ignore", "error")
Sighting = tuple[int, int, str]  # a column, how many of its cells were unseen, and the first


def check_policy(on_unseen: str) -> str:
    if on_unseen not in POLICIES:
        raise ValueError(f"on_unseen must be {', '.join(POLICIES)}; not {on_unseen!r}")
    return on_unseen


class UnseenLog:
    def __init__(self, names: Sequence[str], on_unseen: str) -> None:
        self.policy = check_policy(on_unseen)
        self.counts: Counter[str] = Counter()  # by column
        self.examples: dict[str, str] = {}
        self._names, self._lock = names, threading.Lock()

    def sightings(self) -> list[Sighting]:
        return [(self._names.index(n), count, self.examples[n]) for n, count in self.counts.items()]

    def report(self, sightings: Iterable[Sighting]) -> None:
        for column, count, example in sightings:
            name = self._names[column]
            with self._lock:
                is_first = name not in self.counts
                self.counts[name] += count
                self.examples.setdefault(name, example)
            message = f"Column {name!r} has {example}, which is none of its training categories"
            if self.policy == "error":
                raise ValueError(message)
            if self.policy == "warn" and is_first:
                warnings.warn(f"{message}: such cells count as missing", stacklevel=4)
