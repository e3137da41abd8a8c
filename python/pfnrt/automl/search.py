"""Tries the recommended pipelines, then random variations of the best, until the deadline."""

import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import numpy as np

from pfnrt.automl.candidate import PRIMITIVES, SLOTS, Candidate, DefaultModel
from pfnrt.automl.processes import wait
from pfnrt.automl.recommender import Recommendation
from pfnrt.automl.rival import Rival
from pfnrt.automl.task import Task
from pfnrt.automl.trial import Outcome, Trial
from pfnrt.automl.worker import end_idle_interpreters
from pfnrt.estimators.classifier import TabPFNClassifier

QUICK_BOOSTER = Candidate.usual("LightGBM")  # first, as a slow recommendation can use up the budget
DEFAULT_MODEL_COST = 8  # its validation, over that of the network alone
OPENING = 5  # recommended estimators that are tried before any tuning
TUNED = 3  # leading estimators whose settings are drawn
LONGEST_TRIAL = 0.85  # of the time there was at the start
SHORTEST_TRIAL = 0.02  # seconds


class Search:
    def __init__(
        self, task: Task, recommendation: Recommendation, deadline: float, workers: int, seed: int
    ) -> None:
        self.outcomes: list[Outcome] = []
        self.winner: tuple[Outcome, Rival | TabPFNClassifier] | None = None
        self._task, self._recommendation, self._seed = task, recommendation, seed
        self._deadline, self._workers = deadline, workers
        self._longest = LONGEST_TRIAL * self._left()
        self._random = np.random.default_rng(seed)
        self._running: list[Trial] = []
        self._tried: set[str] = set()
        self._candidates = self._propose()

    def close(self) -> None:
        """Ends every process that it started."""
        for trial in self._running:
            trial.stop()
        end_idle_interpreters()

    def start(self, trials: int) -> None:
        """Until that many are running."""
        while len(self._running) < trials and self._left() > SHORTEST_TRIAL:
            if (candidate := next(self._candidates, None)) is None:
                return
            if str(candidate) not in self._tried:
                self._tried.add(str(candidate))
                seconds = min(self._left(), self._longest)
                self._running.append(
                    Trial(self._task, candidate, self._seed, seconds, self._best())
                )

    def add_default_model(self, network_seconds: float) -> None:
        """It is tried next, if the network's own time suggests that it can finish."""
        candidate = DefaultModel.of(self._task.encoder.categories_)
        if DEFAULT_MODEL_COST * network_seconds < self._left():
            opening = [QUICK_BOOSTER, candidate]  # one that has been tried is skipped
            self._candidates = chain(opening, self._candidates)
        else:
            self.outcomes.append(Outcome(candidate, 0.0, "no time to try"))

    def finish(self) -> None:
        self.start(self._workers)
        while self._running:
            for trial in wait(self._running):
                self._collect(trial)
                self._running.remove(trial)
            self.start(self._workers)

    def _left(self) -> float:
        return self._deadline - time.perf_counter()

    def _best(self) -> float:
        return self.winner[0].brier if self.winner else np.inf

    def _collect(self, trial: Trial) -> None:
        outcome = trial.outcome()
        if outcome.brier < self._best():
            if len(trial.results) < 2:
                outcome = replace(outcome, status="no time for the final fit")
            elif isinstance(outcome.candidate, DefaultModel):
                pipeline, _ = trial.results[1]
                self.winner = outcome, pipeline[-1]
            else:
                rival = Rival(self._task, outcome.candidate, self._seed, *trial.results[1])
                self.winner = outcome, rival
        self.outcomes.append(outcome)

    def _propose(self) -> Iterator[Candidate]:
        first, *others = self._recommendation.searchable()
        yield QUICK_BOOSTER
        yield self._recommendation.whole(first)
        yield self._recommendation.usual(first)
        yield from map(self._recommendation.usual, others[: OPENING - 1])
        for estimator in others[OPENING - 1 :]:
            yield self._vary(first)
            yield self._recommendation.usual(estimator)
        while True:
            yield self._vary(first)

    def _vary(self, otherwise: str) -> Candidate:
        """A leader that can still finish, with new settings or with one new step in front."""
        leaders: dict[str, Candidate] = {}
        for outcome in sorted(self.outcomes, key=lambda outcome: outcome.brier):
            can_finish = outcome.probabilities is not None and 1.5 * outcome.seconds < self._left()
            if can_finish and not isinstance(outcome.candidate, DefaultModel):
                leaders.setdefault(outcome.candidate.estimator, outcome.candidate)
        choices = [*leaders.values()][:TUNED] or [self._recommendation.usual(otherwise)]
        base = choices[min(self._random.geometric(0.6), len(choices)) - 1]
        slot = str(self._random.choice(list(SLOTS), p=[0.15, 0.2, 0.65]))
        name = base.estimator
        if slot != "estimator":
            names = self._recommendation.ranking(slot)
            chances = 0.02 + np.array([self._recommendation.chances[name] for name in names])
            name = str(self._random.choice(names, p=chances / chances.sum()))
        settings = base.settings | {name: PRIMITIVES[name].draw(self._random)}
        return replace(base, **{slot: name}, settings=settings)
