"""`pfnrt.compile`."""

import math
import os
import warnings
from dataclasses import asdict, replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from pfnrt import _runtime
from pfnrt.compiler import plan
from pfnrt.compiler.fidelity import POOR, Fidelity
from pfnrt.compiler.invention import Invented, Inventor
from pfnrt.compiler.lookups import choose_lookups
from pfnrt.compiler.model import CompiledModel
from pfnrt.compiler.slots import Slots
from pfnrt.compiler.teachers import Teacher, own_teacher
from pfnrt.compiler.timing import affordable_rows
from pfnrt.compiler.training import Candidate, Distiller
from pfnrt.parameters import positive, thread_limit
from pfnrt.predictor import Predictor
from pfnrt.progress import progress_bar

BACKGROUND_ROWS = 64


def _as_teacher(teacher: Any, X: Any, n_threads: int | None) -> Teacher:
    if isinstance(teacher, str | os.PathLike):
        teacher = Predictor(teacher, n_threads)
    predictor = getattr(teacher, "predictor_", teacher)
    if isinstance(predictor, Predictor):
        return own_teacher(predictor, X)
    from pfnrt.compiler.foreign import foreign_teacher

    return foreign_teacher(teacher, X)


def _check_budget(seconds: Any) -> None:
    if seconds is not None and not (isinstance(seconds, Real) and 0 < float(seconds) < math.inf):
        raise ValueError(f"time_budget must be a positive number of seconds, not {seconds!r}")


def _notes(teacher: Teacher, fidelity: Fidelity) -> str:
    return replace(teacher.notes, parameters={}, extra={"fidelity": asdict(fidelity)}).to_json()


def _as_constant(teacher: Teacher) -> _runtime.Fit:
    """A teacher that reads no column needs no student."""
    first_row = Invented(teacher.real[:1], np.zeros((1, len(teacher.schema.columns)), np.int32))
    mix = _runtime.Mix(0, 0, teacher.label(first_row).scores[0].tolist())
    gaps, notes = np.full_like(first_row.features, np.nan), _notes(teacher, Fidelity(0, 1, 0))
    return _runtime.Fit(teacher.schema.native, teacher.task, None, None, mix, gaps, notes)


def _as_fit(teacher: Teacher, best: Candidate, inventor: Inventor) -> _runtime.Fit:
    return _runtime.Fit(
        teacher.schema.native,
        teacher.task,
        None,
        best.student,
        _runtime.Mix(0, 1, [0] * teacher.task.width),
        inventor.unrelated_rows(BACKGROUND_ROWS),
        _notes(teacher, best.fidelity),
    )


def compile(
    teacher: Any,
    X: Any = None,
    *,
    time_budget: float | None = None,
    max_rows: int | None = None,
    random_state: int = 0,
    n_threads: int | None = None,
) -> CompiledModel:
    """Trains the smallest student that answers as `teacher` does, on rows that it invents.

    Parameters
    ----------
    teacher : a fitted pfnrt estimator, a `Predictor` or a .pfn file; or any fitted classifier or
        regressor in scikit-learn's style.
    X : rows like those that the student will get, with no labels. A pfnrt fit has its own.
    time_budget : roughly the most seconds to take on two cores. It sets an amount of work, so that
        the result does not depend on the machine's speed. None is 7, and up to 28 for long tables.
    max_rows : the most invented rows for the teacher to score. With None, a foreign teacher that
        proves far too slow for the budget gets fewer rows, with a warning.
    random_state : the same seed gives the same file.
    n_threads : the most CPU threads to use. None allows all that the process may run on.
    """
    _check_budget(time_budget)
    most_rows = plan.MOST_ROWS if max_rows is None else positive("max_rows", max_rows)
    threads, rng = thread_limit(n_threads), np.random.default_rng(random_state)
    source = _as_teacher(teacher, X, n_threads)
    slots = Slots(source.schema)
    if not slots.read:
        return CompiledModel(_as_constant(source), n_threads)

    inventor = Inventor(source.real, slots, source.is_foreign, rng)
    lookups = choose_lookups(source.real, inventor, slots, source.task.is_regression)
    budget = time_budget or plan.default_budget(len(source.real))
    rows = min(plan.rows_to_label(budget, source), most_rows)
    if source.is_foreign and max_rows is None:
        rows = affordable_rows(source, inventor, rows, budget)
    work = plan.make_plan(budget, source, lookups, rows)
    with progress_bar() as bar:
        advance = partial(bar.advance, bar.add_task("Compiling", total=work.seconds))
        distiller = Distiller(source, inventor, lookups, threads, advance)
        best = distiller.best_student(work, seed=int(rng.integers(2**63)))

    if best.fidelity.explained < POOR:
        warnings.warn(
            f"The student follows its teacher poorly. {best.fidelity} A larger time_budget may "
            "help, unless the teacher is noisy or reads a column that is left out.",
            stacklevel=2,
        )
    return CompiledModel(_as_fit(source, best, inventor), n_threads)
