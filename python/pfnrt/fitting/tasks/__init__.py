"""The tasks. Each owns the targets, and says what the steps of a fit need to know of them."""

from pfnrt import _runtime
from pfnrt.fitting.tasks.classification import Classification
from pfnrt.fitting.tasks.regression import Regression
from pfnrt.fitting.tasks.skewed import SkewedRegression, are_skewed
from pfnrt.models.finding import read_tensor
from pfnrt.models.tabpfn_settings import is_tabpfn
from pfnrt.support.statistics import Floats

Task = Classification | Regression


def standardised(task: Task, weights: Floats, model: _runtime.Model) -> Task:
    """A model with quantiles or buckets of its own gets no bounds, and no other scale."""
    if isinstance(task, Classification):
        return task
    if is_tabpfn(model):
        return task.standardised(weights, borders=read_tensor(model, "borders"))
    if count := model.capabilities.even_quantiles:
        return task.standardised(weights, even_quantiles=count)
    if are_skewed(task.targets, weights):
        return SkewedRegression.of(task, weights)
    return task.standardised(weights)
