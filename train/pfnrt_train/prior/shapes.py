"""Shapes of business tables: targets cut by trees, categories of many levels, and twins."""

import torch
from torch import Tensor

from pfnrt_train.prior.labelled import MAX_CLASSES
from pfnrt_train.prior.sampler import Sampler, standardise


def _tree_scores(draw: Sampler, values: Tensor, depth: int) -> Tensor:
    """(tables, rows, MAX_CLASSES). Each node cuts a column at one of its own values."""
    tables, rows, features = values.shape
    cells = values.reshape(tables, -1, 1)
    node = values.new_zeros(tables, rows, 1, dtype=torch.long)
    for level in range(depth):
        cut_cells = draw.index(rows * features, 2**level, 1).gather(1, node)
        goes_right = values.gather(2, cut_cells % features) > cells.gather(1, cut_cells)
        node = 2 * node + goes_right
    return draw.normal(2**depth, MAX_CLASSES).gather(1, node.expand(-1, -1, MAX_CLASSES))


def tree_labels(draw: Sampler, values: Tensor, log_shares: Tensor) -> Tensor:
    """The sum of one to four random decision trees, plus noise."""
    depths = draw.rng.integers(2, 7, draw.rng.integers(1, 5))
    scores = torch.stack([_tree_scores(draw, values, int(depth)) for depth in depths]).sum(0)
    sharpness = draw.log_between(0.5, 12)
    scores = standardise(scores) * sharpness + log_shares * (1 + 0.4 * sharpness)
    return (scores + draw.gumbel(values.shape[1], MAX_CLASSES)).argmax(2, keepdim=True)


def many_levels(draw: Sampler, values: Tensor, categorical: Tensor) -> tuple[Tensor, Tensor]:
    """Turns a few columns of numbers into categories of 17 to 400 levels, in no order."""
    _, rows, columns = values.shape
    levels = int(17 * (400 / 17) ** draw.rng.random())
    chosen = (draw.uniform(1, columns) < 2 / columns) & ~categorical & draw.chance(0.15)
    places = values.argsort(1).argsort(1) / rows
    ranges = (places.pow(draw.between(1, 3)) * levels).long()  # some levels are far commoner
    codes = draw.uniform(levels, columns).argsort(1).gather(1, ranges)
    return torch.where(chosen, codes, values), categorical | chosen


def twins(
    draw: Sampler, values: Tensor, categorical: Tensor, labels: Tensor, training_rows: int
) -> tuple[Tensor, Tensor, Tensor]:
    """Makes runs of training rows near copies of their first. Also returns each row's run."""
    _, rows, columns = values.shape
    place = draw.arange(rows).view(1, -1, 1)
    run = torch.where(draw.chance(0.15), draw.between(2, 8).long(), 1)
    first = torch.where(place < training_rows, place // run * run, place)
    drift = draw.log_between(0.01, 0.5) * draw.uniform(1, columns) * (run > 1) * ~categorical
    copies = values.gather(1, first.expand_as(values)) + drift * draw.normal(rows, columns)
    return copies, labels.gather(1, first), first[:, :training_rows, 0]
