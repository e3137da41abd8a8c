"""Turns benchmark results into the manual's tables and chart."""

import platform
import re
from importlib.metadata import version
from pathlib import Path

from pfnrt import _runtime

DOCS = Path(__file__).parents[1] / "docs"
PAGE = DOCS / "maintainers" / "benchmarks.md"
PANELS = ("One row", "A batch")
# For each bar: our row's name, and the table that has it in each panel.
CHARTED = {
    "TabPFN-3.5 Fast, against tabpfn": ("native", "Fast: one row", "Fast: fit and 500 rows"),
    "TabPFN-3.5 Fast in int8": ("native int8", "Fast: one row", "Fast: fit and 500 rows"),
    "TabICLv2, against tabicl": ("native", "TabICLv2: one row", "TabICLv2: fit and predict"),
    "TabICLv2 in int8": ("native int8", "TabICLv2: one row", "TabICLv2: fit and predict"),
    "Default classifier, against CatBoost": (
        "pfnrt",
        "classifiers, fitted on half of their rows: one pandas row",
        "classifiers, fitted on half of their rows: a batch of 4,000",
    ),
    "Default regressor, against CatBoost": (
        "pfnrt",
        "regressors, fitted on half of their rows: one pandas row",
        "regressors, fitted on half of their rows: a batch of 4,000",
    ),
}


def duration(seconds):
    unit, scale = next(
        u for u in (("s", 1), ("ms", 1e3), ("µs", 1e6), ("ns", 1e9)) if seconds * u[1] >= 1
    )
    return f"{float(f'{seconds * scale:.3g}'):g} {unit}"


def times(ratio):
    return f"{ratio:,.{2 if ratio < 10 else 1 if ratio < 100 else 0}f}×"


def machine():
    cpu = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    peers = ", ".join(f"{name} {version(name)}" for name in ("torch", "catboost", "scikit-learn"))
    return (
        f"{cpu[1] if cpu else platform.machine()}, {_runtime.usable_threads(0)} threads, "
        f"`{_runtime.instruction_set()}` kernels; Python {platform.python_version()}, {peers}."
    )


def table(group, entries):
    """Speeds are ratios to the first entry, the peer. A column with nothing to say is left out."""
    peer = entries[0]["p50"]
    columns = [
        [group, *(entry["name"] for entry in entries)],
        ["p50", *(duration(entry["p50"]) for entry in entries)],
        ["p99", *(duration(e["p99"]) if e["rounds"] >= 100 else "" for e in entries)],
        ["Speed", *(times(peer / e["p50"]) if len(entries) > 1 else "" for e in entries)],
        ["", *(entry["note"] for entry in entries)],
    ]
    header, *rows = zip(*(column for column in columns if any(column[1:])), strict=True)
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def section(groups):
    return "\n\n".join([*(table(*item) for item in groups.items()), f"Measured on {machine()}"])


def published(text, group, name):
    """One row of the page's table whose title ends with `group`, by the columns' headings."""
    found = re.search(rf"^\| [^|]*{re.escape(group)} \|.*(\n\|.*)+", text, re.MULTILINE)
    header, _, *rows = (
        [cell.strip() for cell in row.split("|")[1:-1]] for row in found[0].split("\n")
    )
    return next(dict(zip(header, row, strict=True)) for row in rows if row[0] == name)


def draw_chart(text, path):
    """From the page, so that it follows whichever benchmarks were run last."""
    from matplotlib.figure import Figure

    from pfnrt.analysis.report.plots import style

    with style.styled():
        figure = Figure((9, 2.8), layout="constrained")
        for panel, axes in enumerate(figure.subplots(1, len(PANELS), sharey=True)):
            labels = [
                published(text, found[1 + panel], found[0])["Speed"] for found in CHARTED.values()
            ]
            speeds = [float(label.rstrip("×").replace(",", "")) for label in labels]
            colours = [style.BLUE if speed >= 1 else style.GREY for speed in speeds]
            axes.bar_label(axes.barh(list(CHARTED), speeds, color=colours), labels, padding=4)
            axes.axvline(1, color=style.GREY, linewidth=1, zorder=0)
            axes.set(title=PANELS[panel], xlim=(0, 1.2 * max(speeds)))
            axes.set_xticks([1], ["The peer's speed"])
            axes.spines["bottom"].set_visible(False)
        axes.invert_yaxis()
    style.save(figure, path, metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]))


def write_docs(results, page=PAGE, chart=DOCS / "speed.svg"):
    """Each benchmark file's tables go between the two marks that name it."""
    text = page.read_text(encoding="utf-8")
    for file, groups in results.items():
        if (mark := f"<!-- bench/{file} -->") in text:
            before, _, after = text.split(mark)
            text = f"{before}{mark}\n\n{section(groups)}\n\n{mark}{after}"
    page.write_text(text, encoding="utf-8")
    draw_chart(text, chart)
