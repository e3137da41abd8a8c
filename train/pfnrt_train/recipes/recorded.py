"""Each table takes a bundled classifier's own steps, on the CPU.

So the network trains on what it will be given. For `tandem` that includes merged copies, target
encodings, screened columns, and a choice of the rows to attend to.
"""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from pfnrt import _runtime
from pfnrt.fitting import (
    Classification,
    Network,
    Rows,
    Table,
    add_derived,
    distinct_rows,
    evened,
    screen,
)
from pfnrt.models.finding import open_model
from pfnrt_train.prior import MAX_CLASSES, Tables
from pfnrt_train.recording import RecordingEngine, schema_of

# One member of each transform, with the classes in their own order.
MEMBERS = _runtime.Options(members=2, class_shifts=False)
INPUTS, OUTPUTS = _runtime.recipe_sizes("head-start")
EXPERTS, DIRECT_FEATURES = 6, 24
# Places among a row's inputs.
SCORES = slice(DIRECT_FEATURES + MAX_CLASSES, DIRECT_FEATURES + (EXPERTS + 1) * MAX_CLASSES)
SHARES = slice(SCORES.stop, SCORES.stop + MAX_CLASSES)


def _logits(outputs: Tensor, scores: Tensor, shares: Tensor) -> Tensor:
    """With all outputs zero this is an even mix of the experts."""
    free, linear, logarithmic, prior = outputs.split([MAX_CLASSES, EXPERTS, EXPERTS, 1], 2)
    safe_shares = shares.clamp_min(1e-6)
    raw = scores + safe_shares.unsqueeze(2)
    # Ridge scores go below zero; this keeps them positive and in order.
    positive = (raw + (raw.square() + 0.04 * safe_shares.unsqueeze(2)).sqrt()).clamp_min(1e-6) / 2
    mixed = (linear.unsqueeze(3) + 0.25) * scores
    mixed = mixed + (0.25 * logarithmic.unsqueeze(3) + 0.125) * positive.log()
    total = free + mixed.sum(2) + (0.25 * prior + 0.125) * safe_shares.log()
    return total.masked_fill(shares == 0, -torch.inf)


def _record(model: _runtime.Model, tables: Tables, index: int) -> RecordingEngine | None:
    """None for a table with nothing to learn from."""
    n, values = tables.training_rows, tables.values[index].double().cpu().numpy()
    labels = tables.labels[index, :n].cpu().numpy()
    groups = np.arange(n) if tables.groups is None else tables.groups[index].cpu().numpy()
    classes = int(labels.max()) + 1
    if classes < 2:
        return None
    schema = schema_of(values, tables.categorical[index, 0].tolist())
    task = Classification(labels, [str(label) for label in range(classes)], np.ones(classes))
    network = Network(model, MEMBERS, 1, schema, task)
    rows = Rows(values[:n], task, np.ones(n), groups, np.arange(n))
    if network.is_hybrid:
        rows, _ = evened(distinct_rows(values[:n], task, np.ones(n), groups))
        table, rows = add_derived(Table(schema, values[:n]), rows, MEMBERS.seed)
        network = Network(model, MEMBERS, 1, table.schema, task, screen(rows, table.schema)[0])
    context = network.fit(rows, n)
    if context is None:
        return None
    recorder = RecordingEngine(OUTPUTS)
    network.scores(context, network.schema.native.derive(values[n:]), engine=recorder)
    return recorder


def prepare(
    name: str, tables: Tables, alternate: Tensor
) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
    """A table with a shorter context than the batch's longest repeats its rows."""
    count, test_rows = len(tables.values), tables.values.shape[1] - tables.training_rows
    model = open_model(name)
    recorded = {i: found for i in range(count) if (found := _record(model, tables, i))}
    attended = max((found.context.shape[1] for found in recorded.values()), default=1)
    rows = np.zeros((count, attended + test_rows, INPUTS), np.float32)
    members = alternate.expand(count, 1, 1).flatten().long().tolist()
    for i, found in recorded.items():
        rows[i, :attended] = np.resize(found.context[members[i]], rows[i, :attended].shape)
        rows[i, attended:] = found.test[members[i]]
    inputs = torch.from_numpy(rows).to(tables.values.device)

    tested = inputs[:, attended:]
    shares = tested[:, :1, SHARES] / 2
    shares = torch.where(shares.any(2, keepdim=True), shares, tables.one_hot.mean(1, keepdim=True))
    deviation = (shares * (1 - shares)).sum(2, keepdim=True).clamp_min(1e-3).sqrt()
    scores = (tested[:, :, SCORES] * deviation).unflatten(2, (-1, MAX_CLASSES))
    return inputs, lambda outputs: _logits(outputs, scores, shares)
