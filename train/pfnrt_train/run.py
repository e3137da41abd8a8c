"""A whole training run: devices, the schedule, checkpoints and the progress bar."""

import math
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch

# An optimiser imports this, whose default arguments keep any process group that exists by then.
# That group's threads would outlive destroy_process_group, and can abort the process at exit.
import torch.distributed.nn
from rich.console import Console
from rich.progress import Progress
from torch import distributed

from pfnrt_train.settings import Settings
from pfnrt_train.trainer import Trainer

CHECKPOINT = "checkpoint.pt"
SECONDS_BETWEEN_CHECKPOINTS = 60
STEPS_BETWEEN_REPORTS = 20  # reading the loss waits for the device


@contextmanager
def _joined(device_name: str) -> Iterator[torch.device]:
    """This process's device; under torchrun, also its membership of the group."""
    if device_name not in ("auto", "cpu", "cuda"):
        raise ValueError(f"device must be auto, cpu or cuda, not {device_name!r}")
    if device_name == "cuda" and not torch.cuda.is_available():
        raise ValueError("torch finds no CUDA device: install its CUDA build, or train on the cpu")
    device = torch.device("cpu")
    if device_name != "cpu" and torch.cuda.is_available():
        device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
        torch.cuda.set_device(device)
    if distributed.is_torchelastic_launched():
        distributed.init_process_group("cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo")
    try:
        yield device
    finally:
        if distributed.is_initialized():
            distributed.destroy_process_group()


def _share_done(trainer: Trainer, minutes: float | None) -> float:
    done = max(
        trainer.progress.steps / (trainer.settings.steps or math.inf),
        trainer.progress.seconds / (60 * (minutes or math.inf)),
    )
    if trainer.processes == 1:
        return done
    agreed = torch.tensor(done, dtype=torch.float64)
    distributed.broadcast(agreed, 0)  # clocks differ, and all must stop at the same step
    return float(agreed)


@contextmanager
def _without_denormals() -> Iterator[None]:
    """Far-apart rows have tiny similarities, which CPUs are slow on. The caller may need them."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


@_without_denormals()
def train(
    settings: Settings,
    folder: Path,
    minutes: float | None,
    device_name: str = "auto",
    start: dict[str, torch.Tensor] | None = None,
) -> Trainer:
    """Trains until the minutes or the steps run out, counting those of the folder's checkpoint.

    A run without a checkpoint begins from the weights in `start`, if any.
    """
    if not minutes and not settings.steps:
        raise ValueError("Say how long to train, with --minutes or --steps")
    folder.mkdir(parents=True, exist_ok=True)
    checkpoint = folder / CHECKPOINT
    with _joined(device_name) as device:
        trainer = Trainer(settings, device)
        if checkpoint.exists():
            trainer.restore(checkpoint)
        elif start:
            trainer.network.load_state_dict(start)
        leads = trainer.rank == 0
        with Progress(console=Console(stderr=True), disable=not leads) as bar:
            task = bar.add_task("Training", total=1)
            saved_at, loss = trainer.progress.seconds, None
            while (done := _share_done(trainer, minutes)) < 1:
                began = time.monotonic()
                latest = trainer.step(done)
                trainer.progress.seconds += time.monotonic() - began
                loss = latest if loss is None else 0.99 * loss + 0.01 * latest
                if trainer.progress.steps % STEPS_BETWEEN_REPORTS == 1:
                    text = f"{trainer.progress.tables:,} tables, loss {loss:.3f}"
                    bar.update(task, completed=done, description=text)
                if leads and trainer.progress.seconds - saved_at > SECONDS_BETWEEN_CHECKPOINTS:
                    trainer.save(checkpoint)
                    saved_at = trainer.progress.seconds
            bar.update(task, completed=1)
        if leads:
            trainer.save(checkpoint)
    return trainer
