"""Column statistics of (tables, rows, columns), with NaN left out."""

from torch import Tensor


def mean_and_deviation(values: Tensor) -> tuple[Tensor, Tensor]:
    """The deviation is the sample's: it divides by the count less one."""
    count = (~values.isnan()).sum(1, keepdim=True)
    mean = values.nansum(1, keepdim=True) / count.clamp_min(1)
    squares = (values - mean).square().nansum(1, keepdim=True)
    return mean, (squares / (count - 1).clamp_min(1)).sqrt()


def varies(values: Tensor) -> Tensor:
    infinity = float("inf")
    largest = values.nan_to_num(-infinity).amax(1, keepdim=True)
    return largest > values.nan_to_num(infinity).amin(1, keepdim=True)
