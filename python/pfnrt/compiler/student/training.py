"""Trains ever larger students, until one follows the teacher closely enough."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pfnrt import _runtime
from pfnrt.compiler.sampling.synthetic import Sampler
from pfnrt.compiler.student.comparison import explained_share
from pfnrt.compiler.student.plan import Plan, Stage
from pfnrt.compiler.teachers import targets
from pfnrt.compiler.teachers.teacher import Examples, Rows, Teacher, output_count
from pfnrt.support.statistics import shift_to_mean

CLOSE_ENOUGH = 0.998  # of the teacher's variation; it costs about 0.0005 of AUC
BESIDE_NOISE = 0.04  # the most squared error, over the target's own; it costs 2% of RMSE
WORTH_GROWING = 0.9  # a larger student must leave less than this of what a smaller one missed
LABELLED_AT_ONCE = 8192
STEPS_AT_ONCE = 200


@dataclass(frozen=True)
class Candidate:
    student: _runtime.Student
    task: _runtime.Task
    stage: Stage
    missed: float  # the share of the teacher's variation, on synthetic rows that were held out
    is_within_noise: bool = True


@dataclass(frozen=True)
class Distiller:
    teacher: Teacher
    sampler: Sampler
    lookups: list[_runtime.Lookup]
    directions: dict[int, int]  # of the monotone columns
    threads: int
    advance: Callable[[float], None]  # is told of each piece of work, in the plan's seconds

    def best_student(self, plan: Plan, held_out: Examples, real: Examples, seed: int) -> Candidate:
        """By the synthetic rows that are `held_out`. A regression's answers for the `real` rows add
        up to the teacher's.
        """
        examples = Examples(held_out.features[:0], held_out.answers[:0])
        best = None
        for stage in plan.stages:
            if best and 1 - best.missed >= CLOSE_ENOUGH:
                if best.is_within_noise:
                    break
                stage = stage.with_shape_of(best.stage)  # more training makes no answer slower
            examples = self._extend(examples, stage.rows)
            latest = self._candidate(stage, examples, held_out, real, seed)
            if best is None or latest.missed < WORTH_GROWING * best.missed:
                best = latest
        assert best is not None
        return best

    def label(self, rows: Rows) -> Examples:
        examples = self.teacher.label(rows)
        self.advance(len(examples.answers) * self.teacher.seconds_a_row)
        return examples

    def _extend(self, examples: Examples, rows: int) -> Examples:
        parts = [examples]
        for done in range(len(examples.answers), rows, LABELLED_AT_ONCE):
            count = min(LABELLED_AT_ONCE, rows - done)
            parts.append(self.label(self.sampler.training_rows(count)))
        return Examples(
            np.concatenate([part.features for part in parts]),
            np.concatenate([part.answers for part in parts]),
        )

    def _train(self, stage: Stage, examples: Examples, seed: int) -> _runtime.StudentTrainer:
        task, directions, signs = self.teacher.task, [], []
        if self.directions:
            directions = [self.directions.get(lookup.slot, 0) for lookup in self.lookups]
            # The positive class's logit moves with the columns, and all other logits against them.
            signs = [1 if task.is_regression else -1] * output_count(task)
            signs[self.teacher.decision.positive] = 1
        trainer = _runtime.StudentTrainer(
            *(self.lookups, examples.features, examples.answers, not task.is_regression),
            *(stage.width, stage.hidden_layers, stage.steps, stage.batch, seed),
            *(directions, signs),
        )
        for done in range(0, stage.steps, STEPS_AT_ONCE):
            trainer.advance(STEPS_AT_ONCE, self.threads)
            self.advance(stage.seconds * min(STEPS_AT_ONCE, stage.steps - done) / stage.steps)
        return trainer

    def _candidate(
        self, stage: Stage, examples: Examples, held_out: Examples, real: Examples, seed: int
    ) -> Candidate:
        task = self.teacher.task
        if not task.is_regression:
            trainer = self._train(stage, examples, seed)
            student = trainer.finish(np.ones(task.width), np.zeros(task.width))
            taught = targets.scores_of(task, held_out.answers)
            explained = explained_share(np.stack([taught, student.scores(held_out.features)]), True)
            return Candidate(student, task, stage, 1 - explained)

        task = targets.student_task(self.teacher, held_out.answers, examples.answers)
        if self.directions:
            task = targets.with_dispersion(task, held_out.answers)
        standard, scales, shifts = targets.standardise(task, examples.answers, held_out.answers)
        trainer = self._train(stage, Examples(examples.features, standard), seed)
        student = trainer.finish(scales, shifts)
        taught = targets.scores_of(task, held_out.answers)
        learnt = student.scores(held_out.features)
        missed, is_within_noise = 1 - explained_share(np.stack([taught, learnt]), False), True
        if task.has_quantiles:
            shifts[1:] += targets.widening(taught, learnt)
            is_within_noise = missed * taught[:, 0].var() <= BESIDE_NOISE * targets.noise_of(taught)
        on_real = student.scores(real.features)[:, 0].astype(np.float64)
        shifts[0] += shift_to_mean(task, on_real, np.ones(len(on_real)), real.answers[:, 0].mean())
        return Candidate(trainer.finish(scales, shifts), task, stage, missed, is_within_noise)
