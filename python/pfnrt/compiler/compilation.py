"""`pfnrt.compile`."""

import math
import os
import warnings
from collections.abc import Mapping
from dataclasses import asdict, replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pfnrt import _runtime
from pfnrt.compiler.model import CompiledModel
from pfnrt.compiler.sampling.background import choose_background
from pfnrt.compiler.sampling.roles import Roles
from pfnrt.compiler.sampling.synthetic import Sampler
from pfnrt.compiler.student.comparison import Comparison
from pfnrt.compiler.student.fidelity import Fidelity
from pfnrt.compiler.student.lookups import choose_lookups
from pfnrt.compiler.student.monotone import directions_of
from pfnrt.compiler.student.plan import make_plan
from pfnrt.compiler.student.training import Distiller
from pfnrt.compiler.teachers import targets
from pfnrt.compiler.teachers.anonymous import anonymous
from pfnrt.compiler.teachers.teacher import Examples, Teacher, answers_of, own_teacher
from pfnrt.predictor.decisions import make_decision
from pfnrt.predictor.predictor import Predictor
from pfnrt.support.parameters import positive as positive_integer
from pfnrt.support.parameters import thread_limit
from pfnrt.support.progress import progress_bar
from pfnrt.tables.anonymity import FEWEST_ROWS, UNSEEN

SAMPLED_ROWS = 1000


def _as_teacher(teacher: Any, X: Any, n_threads: int | None) -> Teacher:
    if isinstance(teacher, str | os.PathLike):
        teacher = Predictor(teacher, n_threads)
    predictor = getattr(teacher, "predictor_", teacher)
    if isinstance(predictor, Predictor):
        return own_teacher(predictor, X)
    from pfnrt.compiler.teachers.foreign import foreign_teacher

    return foreign_teacher(teacher, X)


def _check_budget(seconds: Any) -> None:
    if seconds is not None and not (isinstance(seconds, Real) and 0 < float(seconds) < math.inf):
        raise ValueError(f"time_budget must be a positive number of seconds, not {seconds!r}")


def _mean_answer(teacher: Teacher) -> NDArray[np.float64]:
    """Shape (1, outputs)."""
    count = len(teacher.real)
    rows = np.linspace(0, count - 1, min(count, SAMPLED_ROWS), dtype=int)
    return teacher.label(teacher.real_rows(rows)).answers.mean(0, np.float64, keepdims=True)


def _with_decision(teacher: Teacher, threshold: float | None, positive: Any) -> Teacher:
    if threshold is None and positive is None:
        return teacher
    labels = teacher.notes.classes(teacher.task.classes)
    totals = None
    if len(labels) and positive is None:  # they tell which class is the rarest
        totals = _mean_answer(teacher)[0]
    decision = make_decision(labels, threshold, positive, totals, teacher.decision)
    return replace(teacher, decision=decision)


def _as_constant(teacher: Teacher) -> _runtime.Fit:
    """A teacher that reads no column needs no student."""
    answer, task = _mean_answer(teacher), teacher.task
    if task.is_regression:
        task = targets.student_task(teacher, answer, answer)
    mix = _runtime.Mix(0, 0, targets.scores_of(task, answer)[0].tolist())
    missing = np.full((1, teacher.schema.width), np.nan)
    return _runtime.Fit(teacher.schema.native, task, None, None, mix, missing, "")


def _distil(
    original: Teacher,
    teacher: Teacher,
    directions: dict[int, int],
    time_budget: float | None,
    max_rows: int | None,
    n_threads: int | None,
    rng: np.random.Generator,
) -> tuple[_runtime.Fit, Fidelity]:
    """The student learns from the anonymous `teacher`, and is compared with the `original`."""
    sampler = Sampler(teacher, Roles(teacher.schema, directions), rng)
    lookups = choose_lookups(sampler, directions)
    plan = make_plan(sampler, lookups, time_budget, max_rows)
    real_rows = rng.permutation(teacher.checked_rows)[: plan.real_rows]
    past_rows = sampler.just_past(teacher.real_rows(np.resize(real_rows, plan.past_rows)))

    with progress_bar() as bar:
        advance = partial(bar.advance, bar.add_task("Compiling", total=plan.seconds))
        threads = thread_limit(n_threads)
        distiller = Distiller(teacher, sampler, lookups, directions, threads, advance)
        taught = original.label(original.real_rows(real_rows)).answers
        real, past = Examples(teacher.real[real_rows], taught), distiller.label(past_rows)
        held_out = distiller.label(sampler.typical_rows(plan.held_out_rows))
        best = distiller.best_student(plan, held_out, real, seed=int(rng.integers(2**63)))

    mix, notes = _runtime.Mix(0, 1, [0] * best.task.width), teacher.notes.to_json()
    with_background = partial(
        _runtime.Fit, teacher.schema.native, best.task, None, best.student, mix
    )
    student = Predictor(with_background(real.features[:0], notes), n_threads)
    pairs = [np.stack([e.answers, answers_of(student, e.features)]) for e in (real, past, held_out)]
    fidelity = Comparison(best.task, teacher.decision, pairs[0]).fidelity(*pairs[1:])
    background = choose_background(sampler, student, real_rows, rng)
    return with_background(background, notes), fidelity


def _warn_of(problems: list[str], is_monotone: bool) -> None:
    advice = (
        "A larger time_budget may help, unless the teacher is noisy, "
        f"or reads a column that is left out, or levels that under {FEWEST_ROWS} rows have."
    )
    if is_monotone:
        advice += " A monotone student also differs wherever its teacher is not monotone."
    warnings.warn(
        " ".join(["The student follows its teacher poorly.", *problems, advice]), stacklevel=3
    )


def _warn_of_refusals(teacher: Teacher) -> None:
    schema = teacher.schema
    names = [
        schema.names[j]
        for j in schema.used
        if schema.level_counts[j] and not teacher.common[j].all()
    ]
    if names:
        warnings.warn(
            f"The columns {names} have levels that under {FEWEST_ROWS} rows share. A compiled "
            "model does not hold those, so with on_unseen='error' it refuses them like new ones",
            stacklevel=3,
        )


def _for_drift(teacher: Teacher) -> NDArray[np.float64]:
    """New rows have unseen levels as often as a real row would, were it left out of the count."""
    real = teacher.real.copy()
    for j in np.flatnonzero(teacher.schema.level_counts).tolist():
        if not teacher.common[j].all():
            _, places, counts = np.unique(real[:, j], return_inverse=True, return_counts=True)
            real[(counts[places] == FEWEST_ROWS) & ~np.isnan(real[:, j]), j] = UNSEEN
    return real


def compile(
    teacher: Any,
    X: Any = None,
    *,
    threshold: float | None = None,
    positive: Any = None,
    monotone: Mapping[Any, int] | None = None,
    time_budget: float | None = None,
    max_rows: int | None = None,
    random_state: int = 0,
    n_threads: int | None = None,
) -> CompiledModel:
    """Distils a fitted model into a small network, the student, that answers in microseconds.

    Parameters
    ----------
    teacher : This is a fitted pfnrt estimator, a `Predictor`, a .pfn file, or any fitted classifier
        or regressor in scikit-learn's style.
    X : These unlabelled rows should be like those that the student will get. A pfnrt fit has some.
    threshold, positive : These are as in `TabPFNClassifier`. None keeps the teacher's.
    monotone : This dict gives a column 1 if the answer must never fall as it rises, or -1 if the
        answer must never rise. It covers the positive class's probability, or the mean and
        quantiles.
    time_budget : This is roughly the most seconds on two cores. It sets an amount of work, so the
        result does not depend on the machine's speed. None means 7, or up to 28 for long tables.
    max_rows : This limits the synthetic rows that the teacher scores. With None, a very slow
        teacher from another library gets fewer rows than planned, with a warning.
    random_state : The same seed gives the same file.
    n_threads : This limits the CPU threads. None allows every CPU that the process may use.
    """
    _check_budget(time_budget)
    max_rows = None if max_rows is None else positive_integer("max_rows", max_rows)
    original = _with_decision(_as_teacher(teacher, X, n_threads), threshold, positive)
    source = anonymous(original)
    directions = directions_of(monotone, original, source.schema)
    if source.schema.used:
        rng = np.random.default_rng(random_state)
        fit, fidelity = _distil(original, source, directions, time_budget, max_rows, n_threads, rng)
    else:
        fit, fidelity = _as_constant(source), Fidelity(0, 1, 0)
    if fidelity.problems:
        _warn_of(fidelity.problems, bool(directions))

    constraints = {source.schema.names[j]: direction for j, direction in directions.items()}
    extra = {"fidelity": asdict(fidelity), "monotone": constraints}
    kept = {name: value for name, value in source.notes.parameters.items() if name == "on_unseen"}
    if kept.get("on_unseen") == "error":
        _warn_of_refusals(source)
    notes = replace(source.notes, parameters=kept, extra=extra).to_json()
    fit = fit.replace(decision=source.decision, notes=notes)
    return CompiledModel(fit, n_threads).summarised(_for_drift(source), None, source.weights)
