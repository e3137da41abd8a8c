"""Writes the tables that src/schema/unicode.cpp includes, so that it needs no Unicode library."""

import sys
import textwrap
import unicodedata
from collections.abc import Iterable
from pathlib import Path

HANGUL_SYLLABLES = range(0xAC00, 0xD7A4)  # these decompose by arithmetic
LAST_FOLDED = 0xFFFF  # beyond lie only historic scripts and mathematical alphabets


def decomposed(text: str) -> str:
    return unicodedata.normalize("NFD", text)


def folded(text: str) -> str:
    return unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", text).casefold())


def table(name: str, entries: Iterable[tuple[str, Iterable[int]]]) -> str:
    words = [f"{ord(key):x}={'.'.join(f'{v:x}' for v in values)}" for key, values in entries]
    lines = "\n".join(f'    "{line} "' for line in textwrap.wrap(" ".join(words), 92))
    return f"constexpr std::string_view {name} =\n{lines};\n"


def main(path: Path) -> None:
    characters = [chr(c) for c in range(0x80, sys.maxunicode) if c not in HANGUL_SYLLABLES]
    composed = [c for c in characters if decomposed(c) != c]
    simple = [c for c in characters if decomposed(c) == c]
    foldable = [c for c in simple if folded(c) != c and ord(c) <= LAST_FOLDED]
    marks = filter(unicodedata.combining, simple)
    path.write_text(
        table("kDecompositions", ((c, map(ord, decomposed(c))) for c in composed))
        + table("kFolds", ((c, map(ord, folded(c))) for c in foldable))
        + table("kCombiningClasses", ((c, [unicodedata.combining(c)]) for c in marks))
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
