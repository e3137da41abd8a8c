"""Graph attention over known tables. A new table joins as a node whose pipeline is masked."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from pfnrt.automl import meta_features, text

NEIGHBOURS = 20
LAYERS = 3
DROPOUT = 0.2
TEXT_SCALE = 0.1  # at full strength, 384 numbers let the network memorise the few known tables


@dataclass(frozen=True)
class Nodes:
    text: Tensor  # (nodes, 384)
    meta: Tensor  # (nodes, meta-features)
    pipeline: Tensor  # (nodes, slots × 384): the embedded descriptions of the best primitives

    def __getitem__(self, rows: Tensor) -> "Nodes":
        return Nodes(self.text[rows], self.meta[rows], self.pipeline[rows])


class GraphAttention(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.project = nn.Linear(width, width)
        self.attend = nn.Linear(width, 2, bias=False)

    def forward(self, states: Tensor, edges: Tensor) -> Tensor:
        """`edges` is (nodes, neighbours): whom each node listens to."""
        messages = self.project(states)
        own, other = self.attend(messages).unbind(1)
        weights = functional.leaky_relu(own[:, None] + other[edges], 0.2).softmax(1)
        return states + functional.elu((weights[..., None] * messages[edges]).sum(1))


class Recommender(nn.Module):
    centre: Tensor
    spread: Tensor
    text_centre: Tensor
    primitives: Tensor

    def __init__(self, known: Nodes, primitives: Tensor, slots: list[int], width: int) -> None:
        """`primitives` holds their text embeddings, and `slots` how many each slot has."""
        super().__init__()
        self.slots = slots
        self.register_buffer("centre", known.meta.mean(0))
        self.register_buffer("spread", known.meta.std(0) + 1e-6)
        self.register_buffer("text_centre", known.text.mean(0))
        self.register_buffer("primitives", primitives)
        inputs = text.WIDTH + meta_features.COUNT + 2
        self.f = nn.Sequential(
            nn.Dropout(DROPOUT), nn.Linear(inputs, width), nn.GELU(), nn.Linear(width, width)
        )
        self.g = nn.Linear(width + known.pipeline.shape[1], width)
        self.layers = nn.ModuleList(GraphAttention(width) for _ in range(LAYERS))
        self.head = nn.Linear(text.WIDTH, width + 1)  # one for all slots: a direction and a bias

    def fuse(self, words: Tensor, meta: Tensor, present: Tensor) -> Tensor:
        """`present` is (1, 2): whether there is a description, and whether there is data."""
        scores = ((meta - self.centre) / self.spread).clamp(-3, 3)
        parts = [TEXT_SCALE * (words - self.text_centre) * present[:, :1], scores * present[:, 1:]]
        return self.f(torch.cat([*parts, present.expand(len(meta), 2)], 1))

    def forward(self, known: Nodes, words: Tensor, meta: Tensor, present: Tensor) -> Tensor:
        """Log chances of the primitives, for each new table. No node listens to a new one."""
        count = len(known.meta)
        fused = self.fuse(torch.cat([known.text, words]), torch.cat([known.meta, meta]), present)
        distances = (fused[:count] ** 2).sum(1) - 2 * fused @ fused[:count].T  # less a constant
        edges = distances.topk(min(NEIGHBOURS, count), largest=False).indices
        pipelines = functional.pad(known.pipeline, (0, 0, 0, len(meta)))
        states = self.g(torch.cat([fused, pipelines], 1))
        for layer in self.layers:
            states = layer(functional.dropout(states, DROPOUT, self.training), edges)
        scores = functional.pad(states[count:], (0, 1), value=4.0) @ self.head(self.primitives).T
        return torch.cat([part.log_softmax(1) for part in scores.split(self.slots, 1)], 1)
