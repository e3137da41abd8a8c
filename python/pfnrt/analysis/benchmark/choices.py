"""Tries each way to run a fit within a time limit, and finds the quickest that answers alike."""

import pickle
import subprocess
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from pfnrt import _runtime, engines
from pfnrt.analysis.benchmark import trial
from pfnrt.predictor.notes import Notes

TOLERANCE = 0.01  # of a probability, or of the standard deviation of a regression's predictions
MARGIN = 1.15  # two processes of one choice can differ by a tenth
COMPILING_FRACTION = 1 / 7  # of the time limit, as the compiler's budget
OUT_OF_TIME = "Time ran out: raise --seconds"


@dataclass
class Choice:
    arguments: dict[str, Any]  # of Predictor
    compile_budget: int | None = None  # seconds, for a fit that is compiled first
    skipped: str | None = None
    figures: dict[str, Any] = field(default_factory=dict)
    rounds: dict[str, list[float]] = field(default_factory=dict)  # median seconds, by workload

    @property
    def name(self) -> str:
        engine, device, precision, threads = self.arguments.values()
        kind = "compiled" if self.compile_budget else f"{engine} {device} {precision}"
        return f"{kind}, {threads} thread{'s' * (threads > 1)}"


def _choice(engine: str, device: str, precision: str, threads: int) -> Choice:
    choice = Choice({"engine": engine, "device": device, "precision": precision})
    choice.arguments["n_threads"] = threads
    try:
        engines.require_installed(engines.Placement(engine, device, precision))
    except (engines.UnavailableError, ImportError) as error:
        choice.skipped = str(error)
    return choice


def list_choices(fit: _runtime.Fit, threads: int, seconds: float) -> list[Choice]:
    """The fit as it was saved is first. Fewer threads are last, since time may run out."""
    saved = Notes.of(fit).parameters.get("precision", "auto") if fit.context else "auto"
    saved = fit.encoded_precision or "float32" if saved == "auto" else saved
    placements = [("native", "cpu", saved)]
    if fit.context:
        for engine, device in (*reversed(engines.AUTOMATIC), ("onnxruntime", "cpu")):
            placements += [(engine, device, each) for each in engines.PRECISIONS[engine]]
    choices = []
    for count in dict.fromkeys([threads, *(2**k for k in range(threads.bit_length()))]):
        on_offer = [each for each in placements if each[1] == "cpu" or count == threads]
        choices += [_choice(*each, count) for each in dict.fromkeys(on_offer)]
        if not isinstance(fit.part, _runtime.Student):
            choices.append(_choice("native", "cpu", "float32", count))
            choices[-1].compile_budget = max(round(seconds * COMPILING_FRACTION), 1)
    return choices


def _run(arguments: list[Any], deadline: float, stdin: bytes = b"") -> None:
    """Raises if the Python module fails, or has not ended by the deadline."""
    command = [sys.executable, "-P", "-m", *map(str, arguments)]
    try:
        ended = subprocess.run(
            command, input=stdin, capture_output=True, timeout=deadline - time.monotonic()
        )
    except subprocess.TimeoutExpired:
        raise ChildProcessError(OUT_OF_TIME) from None
    if ended.returncode:
        lines = ended.stderr.decode(errors="replace").splitlines()
        raise ChildProcessError(lines[-1] if lines else f"It ended with status {ended.returncode}")


def _measure(choice: Choice, model: Path, rows: list[Any], folder: Path, deadline: float) -> Any:
    if (left := deadline - time.monotonic()) <= 0:
        raise ChildProcessError(OUT_OF_TIME)
    print(f"[at most {left:.0f} s left] {choice.name}", file=sys.stderr)
    if choice.compile_budget:
        teacher, model = model.absolute(), folder / "compiled.pfn"
        budget, threads = choice.compile_budget, choice.arguments["n_threads"]
        options = ["-o", model, "--time-budget", budget, "--threads", threads]
        if not model.exists():
            _run(["pfnrt", "compile", teacher, *options], deadline)
    report = folder / "report"
    _run([trial.__name__, report], deadline, pickle.dumps((model, choice.arguments, rows)))
    return pickle.loads(report.read_bytes())


def measure_choices(
    choices: list[Choice], model: Path, rows: list[Any], deadline: float, tolerance: float | None
) -> float:
    """Fills in each choice's figures, or why it was skipped. Returns the tolerance."""
    first, *others = (choice for choice in choices if not choice.skipped)
    with TemporaryDirectory(prefix="pfnrt-") as folder:
        started = time.monotonic()
        try:
            reports = [(first, _measure(first, model, rows, Path(folder), deadline))]
        except ChildProcessError as error:
            raise ValueError(f"{model} could not be timed. {error}") from None
        reserve = 1.5 * (time.monotonic() - started)
        # The first runs again at the end, so that a busy moment cannot make it lose.
        for choice, until in (*((each, deadline - reserve) for each in others), (first, deadline)):
            try:
                reports.append((choice, _measure(choice, model, rows, Path(folder), until)))
            except ChildProcessError as error:
                choice.skipped = None if choice is first else str(error)
    answers, unit = reports[0][1]["answers"], reports[0][1]["unit"]
    tolerance = TOLERANCE * unit if tolerance is None else tolerance
    for choice, report in reports:
        change = float(np.abs(report["answers"] - answers).max())
        keeps = {"largest_change": change, "keeps_answers": change <= tolerance}
        choice.figures = choice.figures or report["figures"] | keeps
        for workload, seconds in report["rounds"].items():
            choice.rounds.setdefault(workload, []).extend(seconds)
    return tolerance


def quickest(choices: list[Choice], workload: str) -> Choice:
    """A choice displaces an earlier one only if its usual round clearly beats that one's best."""
    best, *others = (choice for choice in choices if choice.figures.get("keeps_answers"))
    for choice in others:
        if MARGIN * np.median(choice.rounds[workload]) < min(best.rounds[workload]):
            best = choice
    return best
