"""Finds a fit's columns among the names of a table or a record."""

import itertools
import unicodedata
from collections.abc import Hashable, Iterable, Sequence

SHORTEST_WITH_SLIPS = 3  # letters: any two shorter names are nearly alike


def _bare(name: Hashable) -> str:
    """Without case, spacing or punctuation: monthly_spend is a near miss for "Monthly Spend"."""
    folded = unicodedata.normalize("NFKC", str(name)).casefold()
    return "".join(c for c in folded if c not in " \t\n_-.\ufeff")


def resembles(name: str, other: str) -> bool:
    return _bare(name) == _bare(other)


def _is_slip(key: str, name: str) -> bool:
    """Of bare names: the same but for one sign, or two that are swapped. x1 is no slip for x2."""
    if max(len(key), len(name)) < SHORTEST_WITH_SLIPS or abs(len(key) - len(name)) > 1:
        return key == name
    for _ in "start", "end":
        shared = sum(itertools.takewhile(bool, map(str.__eq__, key, name)))
        key, name = key[shared:][::-1], name[shared:][::-1]
    is_one_edit = max(len(key), len(name)) <= 1 or (len(key) == 2 and key == name[::-1])
    return is_one_edit and not (key + name).isdigit()


def listing(names: Iterable[Hashable]) -> str:
    shown = [str(name) for name in names]
    return ", ".join(shown[:20]) + (", ..." if len(shown) > 20 else "")


def suggestion(name: str, names: Iterable[Hashable]) -> str:
    """The end of a message, if one of the names is close."""
    import difflib

    by_bare = {_bare(other): other for other in names}
    close = difflib.get_close_matches(_bare(name), by_bare, 1, 0.75)
    return f". Did you mean {by_bare[close[0]]!r}?" if close else ""


def find_columns(
    fitted: Sequence[str], used: Iterable[int], given: Sequence[Hashable]
) -> dict[int, int]:
    """Each used column's place in a table. Others may be absent, and extra ones present."""
    texts = [str(name) for name in given]
    if texts == list(fitted):
        return {j: j for j in used}
    places: dict[str, list[int]] = {}
    for place, name in enumerate(texts):
        places.setdefault(unicodedata.normalize("NFC", name), []).append(place)
    found = {}
    for j in used:
        matches = places.get(unicodedata.normalize("NFC", fitted[j]), [])
        if not matches:
            hint = suggestion(fitted[j], set(texts) - set(fitted))
            raise ValueError(f"The table has no column {fitted[j]!r}{hint}")
        if len(matches) > 1 or fitted.count(fitted[j]) > 1:
            raise ValueError(f"More than one column is named {fitted[j]!r}")
        found[j] = matches[0]
    return found


def check_record_keys(fitted: Sequence[str], used: Sequence[int], keys: Sequence[Hashable]) -> None:
    """An absent key is a gap, which a misspelt one must not pass for."""
    present, known = set(keys), set(fitted)
    absent = {_bare(fitted[j]): fitted[j] for j in used if fitted[j] not in present}
    unknown = {_bare(key): key for key in keys if key not in known}
    for (typed, key), (meant, name) in itertools.product(unknown.items(), absent.items()):
        if _is_slip(typed, meant):
            raise ValueError(f"A record has {key!r}, but the column is {name!r}")
    needed = [fitted[j] for j in used] or fitted
    if present.isdisjoint(needed):
        raise ValueError(
            f"A record has none of the columns. It has: {listing(keys) or 'no key'}. "
            f"The columns are: {listing(needed)}"
        )
