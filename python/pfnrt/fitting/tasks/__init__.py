"""The tasks. Each owns the targets, and says what the steps of a fit need to know of them."""

from pfnrt.fitting.tasks.classification import Classification
from pfnrt.fitting.tasks.regression import Regression
from pfnrt.fitting.tasks.skewed import SkewedRegression, are_skewed
from pfnrt.support.statistics import Floats

Task = Classification | Regression


def standardised(task: Task, weights: Floats, even_quantiles: int) -> Task:
    """A model that gives its own `even_quantiles` gets no bounds, and no other scale."""
    if isinstance(task, Classification):
        return task
    if not even_quantiles and are_skewed(task.targets, weights):
        return SkewedRegression.of(task, weights)
    return task.standardised(weights, even_quantiles)
