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
from pfnrt.compiler.plan import Course, Lesson
from pfnrt.compiler.teachers import Examples, Teacher

CLOSE_ENOUGH = 0.998  # of Fidelity.explained; it costs about 0.0005 of AUC
WORTH_GROWING = 0.9  # a larger student must leave less than this of what a smaller one missed
LABELLED_AT_ONCE = 8192
STEPS_AT_ONCE = 200
QUANTILE_WEIGHT = 0.3  # of each in the loss, beside the mean's 1


@dataclass(frozen=True)
class Graduate:
    student: _runtime.Student
    fidelity: Fidelity


def widening(scores: NDArray[np.float32], errors: NDArray[np.float32]) -> NDArray[np.float64]:
    """What each quantile must move by, so that intervals also cover the student's own `errors`."""
    normal = np.array([NormalDist().inv_cdf(level) for level in _runtime.quantile_levels])
    quantiles = scores[:, 1:]
    reach = np.median(np.abs(quantiles - quantiles[:, normal == 0]), axis=0)
    spread = np.quantile(np.abs(errors), 0.68)  # a standard deviation that outliers cannot inflate
    return np.sign(normal) * (np.hypot(reach, normal * spread) - reach)


class School:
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

    def best_student(self, course: Course, seed: int) -> Graduate:
        exam = self._label(self._inventor.rows(course.exam_rows))
        taught = Examples(exam.features[:0], exam.scores[:0])
        best = None
        for lesson in course.lessons:
            taught = self._extend(taught, lesson.rows)
            latest = self._teach(lesson, taught, exam, seed)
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

    def _teach(self, lesson: Lesson, taught: Examples, exam: Examples, seed: int) -> Graduate:
        task = self._teacher.task
        scales, shifts = np.ones(task.width), np.zeros(task.width)
        if task.is_regression:
            shifts, spreads = exam.scores.mean(axis=0), exam.scores.std(axis=0)  # of no outliers
            scales = np.maximum(spreads, max(spreads[0], 1e-6))
            scales[1:] /= QUANTILE_WEIGHT
            targets = (taught.scores - shifts) / scales
        else:
            targets = np.exp(fidelity.log_softmax(taught.scores))
        shape = (lesson.width, lesson.hidden_layers, lesson.steps, lesson.batch, seed)
        trainer = _runtime.StudentTrainer(
            self._lookups, taught.features, targets, not task.is_regression, *shape
        )
        for done in range(0, lesson.steps, STEPS_AT_ONCE):
            trainer.advance(STEPS_AT_ONCE, self._threads)
            self._advance(lesson.seconds * min(STEPS_AT_ONCE, lesson.steps - done) / lesson.steps)

        student = trainer.finish(scales, shifts)
        answers = student.scores(exam.features)
        if not task.is_regression:
            return Graduate(student, fidelity.of_logits(exam.scores, answers))
        if task.has_quantiles:
            shifts[1:] += widening(exam.scores, answers[:, 0] - exam.scores[:, 0])
            student = trainer.finish(scales, shifts)
        return Graduate(student, fidelity.of_means(exam.scores[:, 0], answers[:, 0], task.scale))
