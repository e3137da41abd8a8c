"""Prior-fitting (the paper's Algorithm 1), on one device or as one of torchrun's processes."""

import math
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, distributed, nn
from torch.nn import functional

from pfnrt.networks.row_attention import Network
from pfnrt_train import optimisers, prior, regression
from pfnrt_train.prior.sampler import Sampler
from pfnrt_train.recipes import RECIPES
from pfnrt_train.settings import Settings

MIN_TRAINING_ROWS = 32
LENGTHS = 8  # a GPU's libraries plan their kernels anew for each shape
WARM_UP = 0.03


@dataclass
class Progress:
    steps: int = 0
    tables: int = 0
    seconds: float = 0.0


def _fresh_network(settings: Settings) -> Network:
    """Each block starts as the identity with attention as a similarity, and the outputs at zero."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(settings.seed)
        network = Network(settings.sizes)
    silent = [network.readout]
    for block in network.layers:
        block.key.load_state_dict(block.query.state_dict())
        silent += [block.output, block.contract]
    for linear in silent:
        nn.init.zeros_(linear.weight)
        nn.init.zeros_(linear.bias)
    return network


def _training_and_test_rows(rng: np.random.Generator, settings: Settings) -> tuple[int, int]:
    """One of LENGTHS pairs."""
    if settings.test_rows is None:
        n = int(rng.choice(np.linspace(8, settings.table_rows - 8, LENGTHS)))
        return n, settings.table_rows - n
    lengths = np.geomspace(MIN_TRAINING_ROWS, settings.table_rows, LENGTHS)
    # Long tables are rarer, since their cost grows as n³.
    return round(lengths[round(rng.beta(1.2, 2) * (LENGTHS - 1))]), settings.test_rows


class Trainer:
    def __init__(self, settings: Settings, device: torch.device) -> None:
        self.settings = settings
        self.device = device
        self.network = _fresh_network(settings).to(device)
        self.optimisers = optimisers.build(settings.optimiser, self.network, settings.learning_rate)
        self.progress = Progress()
        self.pool = regression.Pool(settings)
        shared = distributed.is_initialized()
        self.rank = distributed.get_rank() if shared else 0
        self.processes = distributed.get_world_size() if shared else 1

    def _table_losses(self, batch: int) -> Tensor:
        """A batch depends on the seed, the step and its number alone, so a resumed run repeats."""
        settings = self.settings
        rng = np.random.default_rng([settings.seed, self.progress.steps, batch])
        if settings.recipe == "regression":
            return regression.losses(self.network, self.pool.draw(rng, self.device))
        n, m = _training_and_test_rows(rng, settings)
        draw = Sampler(rng, max(1, round(settings.batch_rows / (n + m))), self.device)
        tables = prior.sample(draw, settings.prior, n, m)
        rows, to_logits = RECIPES[settings.recipe](tables, draw.chance())
        with torch.autocast("cuda", torch.bfloat16, enabled=self.device.type == "cuda"):
            outputs = self.network(rows[:, :-m], rows[:, -m:])
        logits = to_logits(outputs.float()).mT
        labels = tables.labels[:, n:]
        return functional.cross_entropy(
            logits, labels, ignore_index=prior.UNSEEN, reduction="none"
        ).mean(1)

    def step(self, done: float) -> Tensor:
        """One update at the share `done` of the schedule. Returns the mean loss.

        Unless the recipe runs on the host, nothing here reads a value from the device.
        """
        loss = torch.zeros((), device=self.device)
        tables = torch.zeros((), dtype=torch.int64)  # on the host
        self.network.zero_grad()
        batches = max(self.settings.batches, self.processes)
        for batch in range(self.rank, batches, self.processes):
            losses = self._table_losses(batch)
            # Between equal weight for each table and for each batch: long tables come few a batch.
            (losses.sum() / math.sqrt(len(losses)) / batches).backward()
            loss += losses.detach().sum()
            tables += len(losses)
        gradients = [p.grad for p in self.network.parameters() if p.grad is not None]
        if self.processes > 1:
            for tensor in (loss, tables, *gradients):
                distributed.all_reduce(tensor)

        nn.utils.clip_grad_norm_(self.network.parameters(), 1.0)
        for gradient in gradients:
            gradient.nan_to_num_(0)  # after an overflow, clipping leaves only NaN and zero
        scale = min(done / WARM_UP + 0.01, 0.5 + 0.5 * math.cos(math.pi * done))
        for optimiser in self.optimisers:
            for group in optimiser.param_groups:
                group["lr"] = optimiser.defaults["lr"] * scale
            optimiser.step()
        self.progress.steps += 1
        self.progress.tables += int(tables)
        return loss / int(tables)

    def save(self, path: Path) -> None:
        state = {
            "settings": asdict(self.settings),
            "progress": asdict(self.progress),
            "network": self.network.state_dict(),
            "optimisers": [optimiser.state_dict() for optimiser in self.optimisers],
        }
        partial = path.with_suffix(".partial")
        torch.save(state, partial)
        partial.replace(path)

    def restore(self, path: Path) -> None:
        state = torch.load(path, "cpu", weights_only=True)  # Adam counts steps on the host
        ours = asdict(self.settings)
        changed = [
            name for name in ours if name != "steps" and ours[name] != state["settings"][name]
        ]
        if changed:
            raise ValueError(
                f"{path} was trained with another {', '.join(changed)}: "
                "repeat its options to resume, or choose another folder"
            )
        self.progress = Progress(**state["progress"])
        self.network.load_state_dict(state["network"])
        for optimiser, saved in zip(self.optimisers, state["optimisers"], strict=True):
            optimiser.load_state_dict(saved)
