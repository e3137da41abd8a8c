"""The tandem recipe has no twin: each table takes the default classifier's own steps, on the CPU.

So the network trains on what it will be given: merged copies, scores of levels, screened columns,
experts that leave whole groups out, and a choice of the rows to attend to.
"""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from pfnrt import _runtime
from pfnrt.fitting import Classification, Network, Table, add_derived, distinct_rows, evened, screen
from pfnrt.models.finding import open_model
from pfnrt_train.prior import MAX_CLASSES, Tables
from pfnrt_train.recipes import head_start
from pfnrt_train.recording import RecordingEngine, schema_of

# One member of each transform, with the classes in their own order.
MEMBERS = _runtime.Options(members=2, class_shifts=False)


def _record(tables: Tables, index: int) -> RecordingEngine | None:
    """None for a table with nothing to learn from."""
    n, values = tables.training_rows, tables.values[index].double().cpu().numpy()
    labels = tables.labels[index, :n].cpu().numpy()
    groups = np.arange(n) if tables.groups is None else tables.groups[index].cpu().numpy()
    classes = int(labels.max()) + 1
    if classes < 2:
        return None
    schema = schema_of(values, tables.categorical[index, 0].tolist())
    task = Classification(labels, [str(label) for label in range(classes)], np.ones(classes))
    rows, _ = evened(distinct_rows(values[:n], task, np.ones(n), groups))
    table, rows = add_derived(Table(schema, values[:n]), rows, MEMBERS.seed)
    screened, _ = screen(rows, table.schema)
    network = Network(open_model("tandem"), MEMBERS, 1, table.schema, task, screened)
    context = network.fit(rows, n)
    if context is None:
        return None
    recorder = RecordingEngine(head_start.OUTPUTS)
    network.scores(context, table.schema.native.derive(values[n:]), engine=recorder)
    return recorder


def prepare(tables: Tables, alternate: Tensor) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
    """A table with a shorter context than the batch's longest repeats its rows."""
    count, test_rows = len(tables.values), tables.values.shape[1] - tables.training_rows
    recorded = {i: found for i in range(count) if (found := _record(tables, i))}
    attended = max((found.context.shape[1] for found in recorded.values()), default=1)
    rows = np.zeros((count, attended + test_rows, head_start.INPUTS), np.float32)
    members = alternate.expand(count, 1, 1).flatten().long().tolist()
    for i, found in recorded.items():
        rows[i, :attended] = np.resize(found.context[members[i]], rows[i, :attended].shape)
        rows[i, attended:] = found.test[members[i]]
    inputs = torch.from_numpy(rows).to(tables.values.device)

    tested = inputs[:, attended:]
    shares = tested[:, :1, head_start.SHARES] / 2
    shares = torch.where(shares.any(2, keepdim=True), shares, tables.one_hot.mean(1, keepdim=True))
    deviation = (shares * (1 - shares)).sum(2, keepdim=True).clamp_min(1e-3).sqrt()
    scores = (tested[:, :, head_start.SCORES] * deviation).unflatten(2, (-1, MAX_CLASSES))
    return inputs, lambda outputs: head_start.logits(outputs, scores, shares)
