"""Training for regression: batches made by the C++ recipe, and the loss on their test rows."""

from collections.abc import Collection
from dataclasses import dataclass, fields, replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from pfnrt import _runtime, fitting
from pfnrt.models.finding import open_model
from pfnrt.networks.row_attention import Network
from pfnrt_train.prior import continuous
from pfnrt_train.prior.sampler import Sampler, upload
from pfnrt_train.recipes.statistics import varies
from pfnrt_train.recording import RecordingEngine, schema_of

RECIPE = "regression"
MIN_TRAINING_ROWS, LENGTHS = 16, 8
FRESH_SHARE, MOST_BATCHES = 0.1, 10_000  # of the batches that a run reads, those that differ
TEST_ROWS = 256  # that a table has
STEP_ROWS = 96  # of those, that one step reads
LEVELS = torch.tensor(_runtime.quantile_levels)
MEDIAN = len(LEVELS) // 2


@dataclass(frozen=True)
class Table:
    values: Tensor
    categorical: Tensor
    targets: Tensor


@dataclass(frozen=True)
class Batch:
    """Tables of one length. All but the context is (tables, test rows, ...)."""

    context: Tensor
    rows: Tensor
    start: Tensor  # the mean and quantiles that zero outputs give
    targets: Tensor
    side: Tensor  # -1 or 1 for a target on a bound of the answers, else 0
    error_size: Tensor  # the table's mean absolute error at the start: a unit for its loss
    error_square: Tensor

    def to(self, device: torch.device) -> "Batch":
        return Batch(*(upload(getattr(self, field.name), device) for field in fields(self)))


def draw_table(rng: np.random.Generator, prior: Collection[str], n: int) -> Table:
    """One whose first n rows and targets vary. Those set the mean to 0 and the deviation to 1."""
    while True:
        draw = Sampler(rng, 1, torch.device("cpu"))
        values, categorical, targets = (x[0] for x in continuous.sample(draw, prior, n + TEST_ROWS))
        targets = targets.double()
        deviation = targets[:n].std(correction=0)
        if deviation > 0.01 * targets.std() and varies(values[None, :n]).any():
            return Table(values, categorical, (targets - targets[:n].mean()) / deviation)


def _sides(targets: Tensor, n: int) -> Tensor:
    lowest, highest = fitting.bounds(targets[:n].numpy(), np.ones(n))
    return (targets[n:] == highest).float() - (targets[n:] == lowest).float()


def _record(table: Table, n: int) -> tuple[NDArray[np.float32], ...]:
    """The network's context and test rows, and those rows' scores when its outputs are zero."""
    values, model = table.values.double().numpy(), open_model("tandem-regression")
    task, options = (
        fitting.Regression(table.targets[:n].numpy()),
        _runtime.Options(alternates=False),
    )
    network = fitting.Network(
        model, options, 1, schema_of(values, table.categorical.tolist()), task
    )
    context = network.fit(fitting.Rows(values[:n], task, np.ones(n), np.arange(n), np.arange(n)))
    engine = RecordingEngine(model.sizes["outputs"])
    start = network.scores(context, values[n:], engine=engine)
    return engine.context[0], engine.test[0], start.astype(np.float32)


def prepare(tables: list[Table], n: int) -> Batch:
    """Runs the recipe on tables whose first n rows train."""
    prepared = [_record(table, n) for table in tables]
    context, rows, start = (torch.from_numpy(np.stack(x)) for x in zip(*prepared, strict=True))
    tested = torch.stack([table.targets[n:] for table in tables]).float()
    errors = (tested - start[:, :, 0]).abs() + 0.25 * _spread(rows).squeeze(2)
    size, square = (e.mean(1, keepdim=True).expand_as(tested) for e in (errors, errors.square()))
    sides = torch.stack([_sides(table.targets, n) for table in tables])
    return Batch(context, rows, start, tested, sides, size, square)


class Pool:
    """The recipe costs far more than a step of the network, so each batch is kept and reused."""

    def __init__(
        self, seed: int, prior: Collection[str], table_rows: int, batch_rows: int, reads: float
    ) -> None:
        self.size = max(1, round(min(FRESH_SHARE * reads, MOST_BATCHES)))
        self.seed, self.prior = seed, prior
        self.table_rows, self.batch_rows = table_rows, batch_rows
        self.batches: dict[int, Batch] = {}

    def make(self, number: int) -> Batch:
        rng = np.random.default_rng([self.seed, number])
        lengths = np.geomspace(MIN_TRAINING_ROWS, self.table_rows, LENGTHS)
        n = round(lengths[round(rng.beta(1.5, 1.8) * (LENGTHS - 1))])
        count = max(1, round(self.batch_rows / (n + 128)))
        return prepare([draw_table(rng, self.prior, n) for _ in range(count)], n)

    def draw(self, rng: np.random.Generator) -> Batch:
        number = int(rng.integers(self.size))
        if number not in self.batches:
            self.batches[number] = self.make(number)
        batch = self.batches[number]
        chosen = torch.from_numpy(rng.choice(TEST_ROWS, STEP_ROWS, replace=False))
        tested = {field.name: getattr(batch, field.name)[:, chosen] for field in fields(batch)[1:]}
        return replace(batch, **tested)


def _spread(rows: Tensor) -> Tensor:
    return (4 * rows[:, :, :1]).exp()


def scores(rows: Tensor, start: Tensor, outputs: Tensor) -> Tensor:
    """The mean and quantiles, as the C++ recipe reads them from the network's outputs."""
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
