"""Turns benchmark results into the manual's tables and chart."""

import platform
import re
from importlib.metadata import version
from pathlib import Path

from pfnrt import _runtime

DOCS = Path(__file__).parents[1] / "docs"
CHARTED = {
    "Paper's size: one row": "One row after fit",
    "Paper's size: fit and predict": "Fit, and 1,000 rows",
}
LABELS = {
    "reference": "tabpfn 0.1.11",
    "onnxruntime": "pfnrt, ONNX Runtime",
    "native": "pfnrt, native",
    "native int8": "pfnrt, native int8",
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


def draw_chart(groups, path):
    from matplotlib.figure import Figure

    from pfnrt.analysis.report.plots import style

    with style.styled():
        figure = Figure((8, 2.1), layout="constrained")
        panels = figure.subplots(1, len(CHARTED), sharey=True)
        for axes, (group, title) in zip(panels, CHARTED.items(), strict=True):
            seconds = {e["name"]: e["p50"] for e in groups[group] if e["name"] in LABELS}
            speeds = [seconds["reference"] / each for each in seconds.values()]
            colours = [style.GREY if name == "reference" else style.BLUE for name in seconds]
            bars = axes.barh([LABELS[name] for name in seconds], speeds, color=colours)
            labels = map("{} ({})".format, map(times, speeds), map(duration, seconds.values()))
            axes.bar_label(bars, list(labels), padding=4)
            axes.set(title=f"{title}: speed", xticks=[], xlim=(0, 1.6 * max(speeds)))
            axes.spines["bottom"].set_visible(False)
        panels[0].invert_yaxis()
    style.save(figure, path, metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]))


def write_docs(results, docs=DOCS):
    """Each benchmark file's tables go between the two marks that name it, on any page."""
    for file, groups in results.items():
        mark = f"<!-- bench/{file} -->"
        for page in docs.rglob("*.md"):
            if mark in (text := page.read_text(encoding="utf-8")):
                before, _, after = text.split(mark)
                text = f"{before}{mark}\n\n{section(groups)}\n\n{mark}{after}"
                page.write_text(text, encoding="utf-8")
        if CHARTED.keys() <= groups.keys():
            draw_chart(groups, docs / "speed.svg")
