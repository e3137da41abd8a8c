"""How a table becomes a Fit. `driver.fit` lists the steps.

Estimators need only `fit`, its request and `embed`. The single steps are for training, which must
show a network what a fit will, and for evaluation's cautions.
"""

from pfnrt.fitting.driver import fit
from pfnrt.fitting.embedding import embed
from pfnrt.fitting.features.derived import add_derived
from pfnrt.fitting.features.screening import screen
from pfnrt.fitting.features.table import Table
from pfnrt.fitting.network import Network
from pfnrt.fitting.request import Examples, Request
from pfnrt.fitting.rows import Rows, distinct_rows
from pfnrt.fitting.rows.related import related_groups
from pfnrt.fitting.rows.weights import evened
from pfnrt.fitting.tasks import Classification, Regression, Task
from pfnrt.fitting.tasks.bounds import bounds

__all__ = [
    "Classification",
    "Examples",
    "Network",
    "Regression",
    "Request",
    "Rows",
    "Table",
    "Task",
    "add_derived",
    "bounds",
    "distinct_rows",
    "embed",
    "evened",
    "fit",
    "related_groups",
    "screen",
]
