"""`pfnrt.compile`."""

import math
import os
import warnings
from dataclasses import asdict, replace
from numbers import Real
from typing import Any

import numpy as np

from pfnrt import _runtime
from pfnrt.compiler import plan
from pfnrt.compiler.fidelity import POOR
from pfnrt.compiler.invention import Inventor
from pfnrt.compiler.lookups import choose_lookups
from pfnrt.compiler.model import CompiledModel
from pfnrt.compiler.pace import affordable_rows
from pfnrt.compiler.slots import Slots
from pfnrt.compiler.teachers import Teacher, own_teacher
from pfnrt.compiler.training import Graduate, School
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


def _as_fit(teacher: Teacher, graduate: Graduate, inventor: Inventor) -> _runtime.Fit:
    notes = replace(teacher.notes, parameters={}, extra={"fidelity": asdict(graduate.fidelity)})
    return _runtime.Fit(
        teacher.schema.native,
        teacher.task,
        None,
        graduate.student,
        _runtime.Mix(0, 1, [0] * teacher.task.width),
        inventor.unrelated_rows(BACKGROUND_ROWS),
        notes.to_json(),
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
        raise ValueError("The teacher reads no column, so there is nothing to compile")

    inventor = Inventor(source.real, slots, source.is_foreign, rng)
    lookups = choose_lookups(source.real, inventor.rows(1000, False).features, slots)
    budget = time_budget or plan.default_budget(len(source.real))
    rows = min(plan.rows_to_label(budget, source), most_rows)
    if source.is_foreign and max_rows is None:
        rows = affordable_rows(source, inventor, rows, budget)
    course = plan.plan_course(budget, source, lookups, rows)
    with progress_bar() as bar:
        task = bar.add_task("Compiling", total=course.seconds)
        school = School(source, inventor, lookups, threads, lambda done: bar.advance(task, done))
        graduate = school.best_student(course, seed=int(rng.integers(2**63)))

    if graduate.fidelity.explained < POOR:
        warnings.warn(
            f"The student follows its teacher poorly. {graduate.fidelity} A larger time_budget may "
            "help, unless the teacher is noisy or reads a column that is left out.",
            stacklevel=2,
        )
    return CompiledModel(_as_fit(source, graduate, inventor), n_threads)
