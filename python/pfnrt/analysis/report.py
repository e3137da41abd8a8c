"""An evaluation as one HTML page, which runs no script and loads nothing."""

import io
from html import escape
from xml.etree import ElementTree

import matplotlib
from matplotlib.figure import Figure

from pfnrt import __version__
from pfnrt.analysis import plots
from pfnrt.analysis.evaluation import OURS, SCORES, Evaluation

SVG = "{http://www.w3.org/2000/svg}"
LINK = "{http://www.w3.org/1999/xlink}href"
CSS = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c1c1c; background: white;
  max-width: 68rem; margin: 2rem auto; padding: 0 1rem; }
h1 { overflow-wrap: anywhere; margin-bottom: 0; }
h2 { font-size: 1.15rem; margin: 1.5rem 0 0.3rem; }
p { color: #555; margin: 0.3rem 0; } svg { width: 100%; height: auto; }
.scrolls { overflow-x: auto; } table { border-collapse: collapse; white-space: nowrap; }
th, td { padding: 0.3rem 1.5rem 0.3rem 0; text-align: right; border-bottom: 1px solid #ddd;
  font-variant-numeric: tabular-nums; } th:first-child { text-align: left; }
.plots { display: grid; gap: 0 2.5rem;
  grid-template-columns: repeat(auto-fit, minmax(min(26rem, 100%), 1fr)); }
"""
PLOTS = {
    "ROC": (
        plots.roc,
        "Higher is better. With over two classes, the mean of one against the rest.",
    ),
    "Calibration": (plots.calibration, "On the dotted line, probabilities mean what they say."),
    "Confusion": (plots.confusion, f"Rows by their class and {OURS}'s prediction."),
    "Feature importance": (plots.importance, f"What {OURS} relies on most, on held-out rows."),
}


def _inline(figure: Figure, title: str) -> str:
    """As HTML wants it: no namespaces, and no id that another plot has."""
    file = io.BytesIO()
    with matplotlib.rc_context({"svg.hashsalt": title}):
        plots.save(figure, file, format="svg")
    root = ElementTree.fromstring(file.getvalue())
    root[:] = [child for child in root if child.tag != f"{SVG}metadata"]
    root.attrib |= {"role": "img", "aria-label": title}
    for element in root.iter():
        element.tag = element.tag.removeprefix(SVG)
        if element.tag == "g":
            element.attrib.pop("id", None)
        if LINK in element.attrib:
            element.set("href", element.attrib.pop(LINK))
    return ElementTree.tostring(root, encoding="unicode")


def _table(rows: list[list[str]]) -> str:
    header = "".join(f"<th>{escape(cell)}</th>" for cell in rows[0])
    body = "".join(
        f"<tr><th>{escape(name)}</th>{''.join(f'<td>{escape(cell)}</td>' for cell in cells)}</tr>"
        for name, *cells in rows[1:]
    )
    return f'<div class="scrolls"><table><tr>{header}</tr>{body}</table></div>'


def page(evaluation: Evaluation, title: str) -> str:
    table, scores = evaluation.table(), 1 + len(SCORES)
    sections = "".join(
        f"<section><h2>{name}</h2><p>{caption}</p>{_inline(draw(evaluation), name)}</section>"
        for name, (draw, caption) in PLOTS.items()
    )
    return f"""<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{escape(title)}</title><style>{CSS}</style></head>
<body><h1>{escape(title)}</h1><p>{evaluation.describe()}. pfnrt {__version__}.</p>
<h2>Quality</h2><p>Mean ± standard deviation over the folds. Lower is better in the last two.</p>
{_table([row[:scores] for row in table])}
<h2>Latency</h2><p>Medians over the folds, from Python; pfnrt on its {evaluation.runs_on}.</p>
{_table([[row[0], *row[scores:]] for row in table])}
<div class="plots">{sections}</div></body></html>
"""
