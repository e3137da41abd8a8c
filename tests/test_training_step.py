"""A training step must keep a GPU busy: a few shapes, and nothing that waits for the device.

torch's meta device stands in for one. Its tensors have no values, so reading one is an error.
"""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from pfnrt_train import prior
from pfnrt_train.settings import PRESETS
from pfnrt_train.trainer import LENGTHS, Trainer, _training_and_test_rows
from tests.support.engines import TRITON_DEVICE

CPU, META = torch.device("cpu"), torch.device("meta")
aten = torch.ops.aten
every_preset = pytest.mark.parametrize("preset", ["compact", "paper"])


def tiny(preset, **changes):
    sizes = {"width": 16, "layers": 2, "heads": 2, "hidden": 16, "table_rows": 48, "batches": 1}
    return replace(PRESETS[preset], batch_rows=400, **sizes | changes)


class Waits(TorchDispatchMode):
    """Counts the operations that would make the host wait, and lets the step go on."""

    def __init__(self):
        super().__init__()
        self.counts = Counter()

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if operation is aten._local_scalar_dense.default and args[0].is_meta:
            self.counts["reads"] += 1
            return 1
        result = operation(*args, **kwargs)
        if operation is aten.lift_fresh.default:  # from torch.tensor
            is_blocking = result.is_meta
        elif operation is aten._to_copy.default:
            is_blocking = args[0].is_cpu and result.is_meta and not kwargs.get("non_blocking")
        else:
            is_blocking = operation is aten.copy_.default and args[1].is_cpu and result.is_meta
        if is_blocking:
            self.counts["blocking uploads"] += 1
        return result


def test_waits_are_counted():
    with Waits() as waits:
        values = torch.ones(3).to(META) + torch.as_tensor(np.ones(3), device=META)
        values[:] = torch.ones(3)
        assert values.sum().isfinite()
    assert waits.counts == {"reads": 1, "blocking uploads": 3}


@pytest.mark.parametrize(
    ("preset", "mechanism"),
    [("regression", "rules"), *(("paper", name) for name in prior.MECHANISMS)],
)
def test_a_step_never_waits_for_the_device(preset, mechanism, monkeypatch):
    trainer = Trainer(tiny(preset, prior=(mechanism, *prior.REFINEMENTS)), META)
    on_host = torch.Generator
    monkeypatch.setattr(torch, "Generator", lambda device: on_host())  # meta has none
    with Waits() as waits:
        loss = trainer.step(0.5)
    assert waits.counts == {}
    assert loss.is_meta and trainer.progress.tables > 0


@every_preset
def test_batches_come_in_a_few_shapes(preset):
    rng, settings = np.random.default_rng(0), PRESETS[preset]
    shapes = {_training_and_test_rows(rng, settings) for _ in range(3000)}
    assert len(shapes) == LENGTHS <= 8
    assert min(shapes)[0] <= 32 and 1000 <= max(shapes)[0] <= settings.table_rows


@pytest.mark.parametrize("value", [torch.nan, torch.inf])
def test_a_gradient_that_overflows_spoils_no_weight(value):
    trainer = Trainer(tiny("compact"), CPU)
    trainer.network.readout.bias.register_hook(lambda gradient: torch.full_like(gradient, value))
    trainer.step(0.5)
    assert all(weights.isfinite().all() for weights in trainer.network.parameters())
    assert not trainer.network.readout.weight.any()


@every_preset
def test_steps_on_this_machines_device_lower_the_loss(preset):
    """On a GPU, CUDA's own watch for waiting is on, unless the recipe runs on the host."""
    if TRITON_DEVICE == "cuda" and not torch.cuda.is_available():
        pytest.fail("There is a GPU, but this torch cannot use it: install its CUDA build")
    trainer = Trainer(tiny(preset, learning_rate=4e-3), torch.device(TRITON_DEVICE))
    watch = torch.cuda.set_sync_debug_mode if TRITON_DEVICE == "cuda" else lambda mode: None
    first = trainer.step(0.1)
    watch("error" if preset == "paper" else "default")
    try:
        for _ in range(20):
            trainer.progress.steps = 0  # the same tables again
            last = trainer.step(0.1)
    finally:
        watch("default")
    assert last < first - 0.01
