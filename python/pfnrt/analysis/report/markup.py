"""The pieces of an HTML page that runs no script and loads nothing. All text is escaped here."""

import io
from collections.abc import Iterable
from html import escape
from xml.etree import ElementTree

import matplotlib
from matplotlib.figure import Figure

from pfnrt.analysis.formatting import Table, plain
from pfnrt.analysis.report.plots import style

SVG = "{http://www.w3.org/2000/svg}"
LINK = "{http://www.w3.org/1999/xlink}href"
CSS = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c1c1c; background: white;
  max-width: 68rem; margin: 2rem auto; padding: 0 1rem; }
h1, h2, p { overflow-wrap: anywhere; }
h1 { font-size: 1.7rem; line-height: 1.25; margin-bottom: 0.3rem; }
h2 { font-size: 1.15rem; margin: 1.8rem 0 0.2rem; }
p { color: #555; margin: 0.2rem 0 0.5rem; max-width: 48rem; }
.warning { color: #1c1c1c; background: #fff4e0; border-left: 4px solid #d9730d;
  padding: 0.6rem 0.9rem; margin: 0.8rem 0; }
svg { width: 100%; max-width: 36rem; height: auto; }
.scrolls { overflow-x: auto; }
table { border-spacing: 0; font-variant-numeric: tabular-nums; }
th, td { padding: 0.3rem 0 0.3rem 1.4rem; text-align: right; border-bottom: 1px solid #ddd; }
td { white-space: nowrap; }
small { color: #666; }
thead th { vertical-align: bottom; line-height: 1.2; }
th:first-child { text-align: left; padding: 0.3rem 0.3rem 0.3rem 0; position: sticky; left: 0;
  background: white; }
tbody th { font-weight: normal; }
th span { display: block; width: max-content; max-width: min(22rem, 30vw);
  overflow-wrap: anywhere; }
.prose td, .prose th { text-align: left; vertical-align: top; }
.prose td:nth-child(2) { white-space: normal; min-width: 11rem; overflow-wrap: anywhere; }
.plots { display: grid; gap: 0 2.5rem;
  grid-template-columns: repeat(auto-fill, minmax(min(26rem, 100%), 1fr)); }
@media (max-width: 40rem) {
  table { font-size: 0.85rem; }
  th, td { padding-left: 0.6rem; }
  th span { max-width: 24vw; }
  .prose th span { max-width: 30vw; }
  small { display: block; }
}
"""


def _text(text: str) -> str:
    return escape(plain(text))


def figure(drawn: Figure, title: str) -> str:
    """As HTML wants it: no namespaces, and no id that another plot has."""
    file = io.BytesIO()
    with matplotlib.rc_context({"svg.hashsalt": title}):
        style.save(drawn, file, format="svg")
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


def table(rows: Table, is_prose: bool = False) -> str:
    def data(cell: str) -> str:
        mean, sign, spread = _text(cell).partition(" ± ")
        return f"{mean}<small>{sign}{spread}</small>" if sign and not is_prose else _text(cell)

    def row(name: str, *cells: str) -> str:
        others = "".join(f"<td>{data(cell)}</td>" for cell in cells)
        return f"<tr><th><span>{_text(name)}</span></th>{others}</tr>"

    header = "".join(f"<th>{_text(cell)}</th>" for cell in rows[0])
    body = "".join(row(*cells) for cells in rows[1:])
    return (
        f'<div class="scrolls{" prose" * is_prose}"><table><thead><tr>{header}</tr></thead>'
        f"<tbody>{body}</tbody></table></div>"
    )


def section(title: str, caption: str, *contents: str) -> str:
    return f"<section><h2>{_text(title)}</h2><p>{_text(caption)}</p>{''.join(contents)}</section>\n"


def side_by_side(sections: Iterable[str]) -> str:
    return f'<div class="plots">{"".join(sections)}</div>'


def document(title: str, subtitle: str, warnings: Iterable[str], sections: Iterable[str]) -> str:
    boxes = "".join(f'<p class="warning">{_text(warning)}.</p>' for warning in warnings)
    return f"""<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{_text(title)}</title><style>{CSS}</style></head>
<body><h1>{_text(title)}</h1><p>{_text(subtitle)}</p>{boxes}
{"".join(sections)}</body></html>
"""
