"""Trains ever larger students, until one follows the teacher closely enough."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from pfnrt import _runtime
from pfnrt.compiler import fidelity
from pfnrt.compiler.fidelity import Fidelity
from pfnrt.compiler.invention import Invented, Inventor
from pfnrt.compiler.plan import Plan, Stage
from pfnrt.compiler.teachers import Examples, Teacher

CLOSE_ENOUGH = 0.998  # of Fidelity.explained; it costs about 0.0005 of AUC
WORTH_GROWING = 0.9  # a larger student must leave less than this of what a smaller one missed
LABELLED_AT_ONCE = 8192
STEPS_AT_ONCE = 200
QUANTILE_WEIGHT = 0.3  # of each in the loss, beside the mean's 1


@dataclass(frozen=True)
class Candidate:
    student: _runtime.Student
    fidelity: Fidelity


def widening(scores: NDArray[np.float32], errors: NDArray[np.float32]) -> NDArray[np.float64]:
    """What each quantile must move by, so that intervals also cover the student's own `errors`."""
    normal = np.array([NormalDist().inv_cdf(level) for level in _runtime.quantile_levels])
    quantiles = scores[:, 1:]
    reach = np.median(np.abs(quantiles - quantiles[:, normal == 0]), axis=0)
    spread = np.quantile(np.abs(errors), 0.68)  # a standard deviation that outliers cannot inflate
    return np.sign(normal) * (np.hypot(reach, normal * spread) - reach)


class Distiller:
    """`advance` is told of each piece of work that is done, in the plan's seconds."""

    def __init__(
        self,
        teacher: Teacher,
        inventor: Inventor,
        lookups: list[_runtime.Lookup],
        threads: int,
        advance: Callable[[float], None],
    ) -> None:
        self._teacher, self._inventor, self._lookups = teacher, inventor, lookups
        self._threads, self._advance = threads, advance

    def best_student(self, plan: Plan, seed: int) -> Candidate:
        held_out = self._label(self._inventor.rows(plan.held_out_rows))
        examples = Examples(held_out.features[:0], held_out.scores[:0])
        best = None
        for stage in plan.stages:
            examples = self._extend(examples, stage.rows)
            latest = self._train(stage, examples, held_out, seed)
            missed = 1 - latest.fidelity.explained
            if best is None or missed < WORTH_GROWING * (1 - best.fidelity.explained):
                best = latest
            if best.fidelity.explained >= CLOSE_ENOUGH:
                break
        assert best is not None
        return best

    def _label(self, invented: Invented) -> Examples:
        examples = self._teacher.label(invented)
        self._advance(len(examples.scores) * self._teacher.seconds_a_row)
        return examples

    def _extend(self, examples: Examples, rows: int) -> Examples:
        parts = [examples]
        for done in range(len(examples.scores), rows, LABELLED_AT_ONCE):
            invented = self._inventor.rows(
                min(LABELLED_AT_ONCE, rows - done),
                with_new_gaps=not self._teacher.is_foreign,
                with_outliers=self._teacher.task.is_regression,
            )
            parts.append(self._label(invented))
        return Examples(
            np.concatenate([part.features for part in parts]),
            np.concatenate([part.scores for part in parts]),
        )

    def _train(self, stage: Stage, examples: Examples, held_out: Examples, seed: int) -> Candidate:
        task = self._teacher.task
        scales, shifts = np.ones(task.width), np.zeros(task.width)
        if task.is_regression:
            shifts, spreads = held_out.scores.mean(axis=0), held_out.scores.std(axis=0)
            scales = np.maximum(spreads, max(spreads[0], 1e-6))
            scales[1:] /= QUANTILE_WEIGHT
            targets = (examples.scores - shifts) / scales
        else:
            targets = np.exp(fidelity.log_softmax(examples.scores))
        shape = (stage.width, stage.hidden_layers, stage.steps, stage.batch, seed)
        trainer = _runtime.StudentTrainer(
            self._lookups, examples.features, targets, not task.is_regression, *shape
        )
        for done in range(0, stage.steps, STEPS_AT_ONCE):
            trainer.advance(STEPS_AT_ONCE, self._threads)
            self._advance(stage.seconds * min(STEPS_AT_ONCE, stage.steps - done) / stage.steps)
        student = trainer.finish(scales, shifts)
        answers = student.scores(held_out.features)
        if not task.is_regression:
            return Candidate(student, fidelity.of_logits(held_out.scores, answers))
        if task.has_quantiles:
            shifts[1:] += widening(held_out.scores, answers[:, 0] - held_out.scores[:, 0])
            student = trainer.finish(scales, shifts)
        found = fidelity.of_means(held_out.scores[:, 0], answers[:, 0], task.scale)
        return Candidate(student, found)
