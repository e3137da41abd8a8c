"""Numbers as people write them: decimal commas, thousands marks, currency and per cent signs."""

import re
import unicodedata
from collections.abc import Iterable

MARKS = ".,"
SPACES = " '\N{RIGHT SINGLE QUOTATION MARK}"
ORNAMENTS = re.compile(r"\s*[$€£¥₹%]\s*")


def _pattern(mark: str) -> re.Pattern[str]:
    group = f"[{MARKS.replace(mark, '')}{SPACES}]"
    whole = rf"(\d+|[1-9]\d{{0,2}}({group}\d{{2,3}})*{group}\d{{3}})"
    return re.compile(rf"[-+]?({whole}([{mark}]\d*)?|[{mark}]\d+)(e[-+]?\d+)?|[-+]?inf(inity)?")


PATTERNS = {mark: _pattern(mark) for mark in MARKS}
# What float() reads as it stands, which is most cells.
PLAIN = {".": re.compile(r"-?\d+(\.\d*)?(e[-+]?\d+)?"), ",": re.compile(r"-?\d+")}
TO_PLAIN = {mark: str.maketrans(mark, ".", MARKS.replace(mark, "") + SPACES) for mark in MARKS}


def parse_number(text: str, mark: str) -> float | None:
    """`mark` is the decimal mark. Accountants' brackets mean minus, and it may come last."""
    if PLAIN[mark].fullmatch(text):
        return float(text)
    bare = ORNAMENTS.sub("", unicodedata.normalize("NFKC", text))
    bare = bare.replace("\N{MINUS SIGN}", "-").lower()
    if bare.endswith("-"):
        bare = "-" + bare[:-1]
    if bare.startswith("(") and bare.endswith(")"):
        bare = "-" + bare[1:-1]
    if not PATTERNS[mark].fullmatch(bare):
        return None
    return float(bare.translate(TO_PLAIN[mark])) / (100 if "%" in text else 1)


def fitting_marks(texts: Iterable[str]) -> str:
    """The decimal marks with which all the texts are numbers."""
    marks = MARKS
    for text in texts:
        marks = "".join(mark for mark in marks if parse_number(text, mark) is not None)
        if not marks:
            break
    return marks
