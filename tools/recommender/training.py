"""Trains the recommender, and exports it with its graph."""

import json
from pathlib import Path

import onnx
import torch
from torch import Tensor, nn

from pfnrt.automl.primitive import Settings
from tools.recommender.dataset import SLOT_SIZES, best_settings, read_meta_dataset
from tools.recommender.network import Nodes, Recommender

INPUTS = {"both": (1.0, 1.0), "data": (0.0, 1.0), "description": (1.0, 0.0)}
WIDTH, STEPS, LEARNING_RATE, WEIGHT_DECAY = 32, 450, 3e-3, 0.1
MASKED_SHARE = 0.25
TEMPERATURE = 0.01  # a primitive this far behind the best has 1/e of its weight in the target


def train(nodes: Nodes, regrets: Tensor, primitives: Tensor, seed: int = 0) -> Recommender:
    """Each step takes some tables out of the graph, and has them join it as new ones."""
    torch.manual_seed(seed)
    network = Recommender(nodes, primitives, SLOT_SIZES, WIDTH)
    targets = torch.cat([(-p / TEMPERATURE).softmax(1) for p in regrets.split(SLOT_SIZES, 1)], 1)
    optimiser = torch.optim.AdamW(network.parameters(), LEARNING_RATE, weight_decay=WEIGHT_DECAY)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, STEPS)
    masked = max(1, int(MASKED_SHARE * len(regrets)))
    inputs = torch.tensor(list(INPUTS.values()))
    for step in range(STEPS):
        order = torch.randperm(len(regrets))
        new, present = nodes[order[:masked]], inputs[None, step % len(inputs)]
        chances = network(nodes[order[masked:]], new.text, new.meta, present)
        optimiser.zero_grad()
        (-(targets[order[:masked]] * chances).sum(1).mean()).backward()
        optimiser.step()
        schedule.step()
    return network.eval().requires_grad_(False)


class _WithGraph(nn.Module):
    def __init__(self, network: Recommender, known: Nodes) -> None:
        super().__init__()
        self.network, self.known = network, known

    def forward(self, text: Tensor, meta: Tensor, present: Tensor) -> Tensor:
        return self.network(self.known, text, meta, present).exp()


def export(network: Recommender, known: Nodes, defaults: dict[str, Settings], path: Path) -> None:
    """The file's metadata names the primitives in its output's order, with their defaults."""
    example = (known.text[:1].clone(), known.meta[:1].clone(), torch.ones(1, 2))
    program = torch.onnx.export(
        _WithGraph(network, known).eval(), example, output_names=["chances"], verbose=False
    )
    assert program is not None
    model = program.model_proto
    for part in (model.graph, *model.graph.node, *model.graph.value_info, *model.graph.initializer):
        del part.metadata_props[:]  # stack traces, with this machine's paths
    onnx.helper.set_model_props(model, {"primitives": json.dumps(defaults)})
    onnx.save(model, path)


def train_and_export(folder: Path, scores: Path, output: Path) -> None:
    """Train on the SCORES of FOLDER's tables, and write the ONNX file OUTPUT."""
    meta = read_meta_dataset(folder, scores)
    network = train(meta.nodes, torch.tensor(meta.regrets), meta.primitives)
    export(network, meta.nodes, best_settings(meta.scores), output)
