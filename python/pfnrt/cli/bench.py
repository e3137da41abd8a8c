"""pfnrt bench"""

import shlex
import time
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, echo

from pfnrt import _runtime
from pfnrt.analysis.benchmark.choices import Choice, list_choices, measure_choices, quickest
from pfnrt.analysis.benchmark.rows import sample_rows
from pfnrt.analysis.formatting import NONE, aligned, as_json, plain
from pfnrt.cli import fitting as fits
from pfnrt.cli import options as opt
from pfnrt.files.arranging import chunks_for, needed_columns
from pfnrt.files.opening import open_table
from pfnrt.predictor.predictor import open_fit
from pfnrt.tables.schema import Schema

WORKLOADS = {"one_row": "one row at a time", "batch": "batches"}
HEADER = ["Choice", "p50 µs", "p99 µs", "Rows/s", "Memory MB", "File MB", "Largest change", "Keeps"]


def _entry(choice: Choice, model: Path) -> dict[str, Any]:
    options = [f"--{name.removeprefix('n_')} {value}" for name, value in choice.arguments.items()]
    file, command = model, None
    if choice.compile_budget:
        file = model.with_suffix(".compiled.pfn")
        files = shlex.join([str(model), "-o", str(file)])
        command = f"pfnrt compile {files} --time-budget {choice.compile_budget}"
    return {
        "name": choice.name,
        "compile": command,
        "file": str(file),
        "arguments": choice.arguments,
        "options": " ".join(options),
        **({"reason": choice.skipped} if choice.skipped else choice.figures),
    }


def _line(result: dict[str, Any]) -> list[str]:
    return [
        result["name"],
        f"{1e6 * result['p50_seconds']:,.1f}",
        f"{1e6 * result['p99_seconds']:,.1f}",
        f"{result['rows_per_second']:,.0f}",
        f"{result['memory_bytes'] / 1e6:,.0f}" if result["memory_bytes"] else NONE,
        f"{result['file_bytes'] / 1e6:,.2f}",
        f"{result['largest_change']:.2g}",
        "yes" if result["keeps_answers"] else "no",
    ]


def _summary(found: dict[str, Any]) -> str:
    lines = [
        f"A choice keeps the answers if none of {found['rows']:,} rows changes by over "
        f"{found['tolerance']:.2g} from the first choice's. Of two that are about as quick, the "
        "earlier one is named."
    ]
    if not found["has_network"]:
        lines.append("This fit has no network, so engines and precisions make no difference.")
    for reason in dict.fromkeys(each["reason"] for each in found["skipped"]):
        names = [each["name"] for each in found["skipped"] if each["reason"] == reason]
        lines.append(f"Skipped {'; '.join(names)}. {reason}")
    for workload, best in found["quickest"].items():
        keywords = ", ".join(f"{name}={value!r}" for name, value in best["arguments"].items())
        title = f"The quickest that keeps the answers, for {WORKLOADS[workload]}"
        lines += ["", f"{title}: {best['name']}"]
        lines += [f"  First:         {best['compile']}"] if best["compile"] else []
        lines.append(f"  Python:        pfnrt.Predictor({best['file']!r}, {keywords})")
        lines.append(f"  Command line:  {best['options']}")
    return "\n".join([aligned([HEADER, *map(_line, found["results"])]), *map(plain, lines)])


def bench(
    model: Annotated[Path, Argument(help="A .pfn file.")],
    table: Annotated[
        Path | None, Argument(help="Rows like those it will get. Default: the fit's own.")
    ] = None,
    seconds: Annotated[float, Option(min=1, help="The time limit.")] = 50,
    tolerance: Annotated[
        float | None,
        Option(
            min=0,
            help="The largest change that keeps the answers. Default: 0.01 for a probability, "
            "or 1% of the standard deviation of a regression's predictions.",
        ),
    ] = None,
    threads: Annotated[int | None, Option(min=1, help="The most to try. Default: all.")] = None,
    json: opt.Json = False,
    *,
    files: opt.FileOptions,
) -> None:
    """Time each way to run a fit here, and name the quickest that keeps its answers."""
    deadline = time.monotonic() + seconds
    fits.check_files(None, model, table)
    fit = open_fit(model, threads)
    if table is None:
        rows = sample_rows(fit, None)
    else:
        schema = Schema.of(fit.schema)
        with open_table(table, files, needed_columns(schema), threads) as opened:
            chunk = next(chunks_for(opened, schema), None)
            opened.require_rows(chunk is not None)
            rows = sample_rows(fit, chunk and chunk[0])
    choices = list_choices(fit, _runtime.usable_threads(threads or 0), seconds)
    found = {
        "rows": len(rows),
        "has_network": fit.context is not None,
        "tolerance": measure_choices(choices, model, rows, deadline, tolerance),
        "results": [_entry(each, model) for each in choices if not each.skipped],
        "skipped": [_entry(each, model) for each in choices if each.skipped],
        "quickest": {name: _entry(quickest(choices, name), model) for name in WORKLOADS},
    }
    echo(as_json(found) if json else _summary(found))
