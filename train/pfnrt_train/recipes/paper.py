"""The published model's inputs. As in the paper, training never sees the power transform."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from pfnrt_train.prior import MAX_FEATURES, Tables
from pfnrt_train.prior.sampler import pick_columns, varies

INPUTS = MAX_FEATURES + 2  # then the label, and 1 for a training row


def _mean_and_deviation(values: Tensor) -> tuple[Tensor, Tensor]:
    """Along the rows, with NaN left out. The deviation divides by the count less one."""
    count = (~values.isnan()).sum(1, keepdim=True)
    mean = values.nansum(1, keepdim=True) / count.clamp_min(1)
    squares = (values - mean).square().nansum(1, keepdim=True)
    return mean, (squares / (count - 1).clamp_min(1)).sqrt()


def _soften_outliers(values: Tensor, n: int) -> Tensor:
    mean, deviation = _mean_and_deviation(values[:, :n])
    inliers = values[:, :n].masked_fill((values[:, :n] - mean).abs() > 4 * deviation, torch.nan)
    mean, deviation = _mean_and_deviation(inliers)
    values = torch.maximum(values, mean - 4 * deviation - values.abs().log1p())
    return torch.minimum(values, mean + 4 * deviation + values.abs().log1p())


def prepare(tables: Tables, _alternate: Tensor) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
    n = tables.training_rows
    mean, deviation = _mean_and_deviation(tables.values[:, :n])
    values = _soften_outliers(((tables.values - mean) / (deviation + 1e-6)).clamp(-100, 100), n)
    kept = varies(tables.values[:, :n])
    values = values.nan_to_num(0) * kept * (MAX_FEATURES / kept.sum(2, keepdim=True).clamp_min(1))
    values = pick_columns(values, (~kept).argsort(stable=True))

    rows = functional.pad(values, (0, INPUTS - values.shape[2]))
    rows[:, :n, MAX_FEATURES] = tables.labels[:, :n]
    rows[:, :n, MAX_FEATURES + 1] = 1
    absent = tables.one_hot.sum(1, keepdim=True) == 0
    return rows, lambda outputs: outputs.masked_fill(absent, -torch.inf)
