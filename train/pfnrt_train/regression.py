"""Training for regression: batches made by the C++ recipe, and the loss on their test rows."""

import math
from collections.abc import Collection
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import default_collate

from pfnrt import _runtime, fitting
from pfnrt.models.finding import open_model
from pfnrt.networks.row_attention import Network
from pfnrt_train.prior import continuous
from pfnrt_train.prior.sampler import Sampler, upload, varies
from pfnrt_train.recording import RecordingEngine, schema_of
from pfnrt_train.settings import Settings

MIN_TRAINING_ROWS, LENGTHS = 16, 8
FRESH_SHARE, MOST_BATCHES = 0.1, 10_000  # of the batches that a run reads, those that differ
TEST_ROWS = 256  # that a table has
STEP_ROWS = 96  # of those, that one step reads
LEVELS = torch.tensor(_runtime.quantile_levels)
MEDIAN = len(LEVELS) // 2


class Batch(NamedTuple):
    """Tables of one length. All but the context is (tables, test rows, ...)."""

    context: Tensor
    rows: Tensor
    start: Tensor  # the mean and quantiles that zero outputs give
    targets: Tensor
    side: Tensor  # -1 or 1 for a target on a bound of the answers, else 0
    error_size: Tensor  # the table's mean absolute error at the start: a unit for its loss
    error_square: Tensor


def _draw_table(rng: np.random.Generator, prior: Collection[str], n: int) -> tuple[Tensor, ...]:
    """One whose first n rows and targets vary. Those set the mean to 0 and the deviation to 1."""
    while True:
        draw = Sampler(rng, 1, torch.device("cpu"))
        values, categorical, targets = (x[0] for x in continuous.sample(draw, prior, n + TEST_ROWS))
        targets = targets.double()
        deviation = targets[:n].std(correction=0)
        if deviation > 0.01 * targets.std() and varies(values[None, :n]).any():
            return values.double(), categorical, (targets - targets[:n].mean()) / deviation


def _recorded_table(rng: np.random.Generator, prior: Collection[str], n: int) -> tuple[Any, ...]:
    """A new table's part of a `Batch`, up to its `side`. Its first n rows train."""
    values, categorical, targets = (x.numpy() for x in _draw_table(rng, prior, n))
    model, task = open_model("tandem-regression"), fitting.Regression(targets[:n])
    options = _runtime.Options(alternates=False)
    network = fitting.Network(model, options, 1, schema_of(values, categorical.tolist()), task)
    context = network.fit(fitting.Rows(values[:n], task, np.ones(n), np.arange(n), np.arange(n)))
    engine = RecordingEngine(model.sizes["outputs"])
    start = network.scores(context, values[n:], engine=engine)
    lowest, highest = fitting.bounds(targets[:n], np.ones(n))
    side = (targets[n:] == highest).astype(float) - (targets[n:] == lowest)
    return engine.context[0], engine.test[0], start, targets[n:], side


def make_batch(rng: np.random.Generator, prior: Collection[str], count: int, n: int) -> Batch:
    """Of `count` tables with n training rows."""
    tables = [_recorded_table(rng, prior, n) for _ in range(count)]
    context, rows, start, targets, side = (part.float() for part in default_collate(tables))
    errors = (targets - start[:, :, 0]).abs() + 0.25 * _spread(rows).squeeze(2)
    size, square = (e.mean(1, keepdim=True).expand_as(targets) for e in (errors, errors.square()))
    return Batch(context, rows, start, targets, side, size, square)


class Pool:
    """The recipe costs far more than a step of the network, so each batch is kept and reused."""

    def __init__(self, settings: Settings) -> None:
        reads = (settings.steps or math.inf) * settings.batches
        self.size = max(1, round(min(FRESH_SHARE * reads, MOST_BATCHES)))
        self.settings = settings
        self.batch = cache(self._make)

    def _make(self, number: int) -> Batch:
        settings = self.settings
        rng = np.random.default_rng([settings.seed, number])
        lengths = np.geomspace(MIN_TRAINING_ROWS, settings.table_rows, LENGTHS)
        n = round(lengths[round(rng.beta(1.5, 1.8) * (LENGTHS - 1))])
        return make_batch(rng, settings.prior, max(1, round(settings.batch_rows / (n + 128))), n)

    def draw(self, rng: np.random.Generator, device: torch.device) -> Batch:
        context, *tested = self.batch(int(rng.integers(self.size)))
        chosen = torch.from_numpy(rng.choice(TEST_ROWS, STEP_ROWS, replace=False))
        return Batch(upload(context, device), *(upload(part[:, chosen], device) for part in tested))


def _spread(rows: Tensor) -> Tensor:
    return (4 * rows[:, :, :1]).exp()


def scores(rows: Tensor, start: Tensor, outputs: Tensor) -> Tensor:
    """The quantiles as the C++ recipe reads them, after a moved mean that only the loss sees."""
    mean_move, shift, stretch, own = outputs.split([1, 1, 1, len(LEVELS) - 1], 2)
    mean, quantiles = start[:, :, :1], start[:, :, 1:]
    excess = rows[:, :, 1:2]
    unit = 0.25 * _spread(rows) * (-excess.square()).exp()
    gaps = quantiles.diff() * (0.5 * (stretch + own)).clamp(-8, 5).exp()
    heights = torch.cat([torch.zeros_like(mean), gaps.cumsum(2)], 2)
    median = quantiles[:, :, MEDIAN, None] + unit * (mean_move + shift)
    return torch.cat([mean + unit * mean_move, median + heights - heights[:, :, MEDIAN, None]], 2)


def losses(network: Network, batch: Batch) -> Tensor:
    """For each table: pinball loss, with the tails weighed up, plus the mean's squared error."""
    predicted = scores(batch.rows, batch.start, network(batch.context, batch.rows))
    errors = batch.targets.unsqueeze(2) - predicted
    levels = upload(LEVELS, errors.device)
    pinball = torch.maximum(levels * errors[:, :, 1:], (levels - 1) * errors[:, :, 1:])
    is_cut_back = errors[:, :, 1:] * batch.side.unsqueeze(2) < 0  # to the bound, which is right
    pinball = pinball.masked_fill(is_cut_back, 0)
    quantile_loss = (pinball / (levels * (1 - levels)).sqrt()).mean(2) / batch.error_size
    return (quantile_loss + 0.5 * errors[:, :, 0].square() / batch.error_square).mean(1)
