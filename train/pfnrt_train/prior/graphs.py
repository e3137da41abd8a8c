"""The paper's two mechanisms, both random sparse MLPs (its 4.3, 4.4, C.1, C.2 and Table 5).

The tables of a batch share the graph's depth and width. All else is drawn per table.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional

from pfnrt_train.prior.sampler import Sampler, pick_columns, standardise, upload

ACTIVATIONS = (torch.tanh, functional.leaky_relu, functional.elu, torch.clone)
LARGEST_VALUE = 1e15  # deep graphs with large weights would otherwise overflow float32


def _inputs(draw: Sampler, rows: int, count: int) -> Tensor:
    """Root nodes: Gaussian, Zipfian or correlated, and in half the tables unequally important."""
    gaussian = draw.normal(rows, count)
    zipfian = (1 - draw.uniform(rows, count)).pow(-1 / draw.between(1, 3)).floor().clamp_max(10)
    correlated = gaussian @ draw.normal(count, count)
    family = draw.uniform(1, count) * draw.between(0, 2)
    values = torch.where(family < 0.5, gaussian, torch.where(family < 1, correlated, zipfian))
    importance = torch.where(draw.chance(), draw.normal(1, count).exp(), 1.0)
    return standardise(values) * importance


def _hidden_nodes(draw: Sampler, roots: Tensor, layers: int, width: int) -> Tensor:
    """Every node after the roots, layer after layer: (tables, rows, layers * width)."""
    a, b = draw.rng.uniform(0.1, 5, (2, draw.tables))
    dropout = 0.9 * draw.per_table(draw.rng.beta(a, b, draw.tables))
    weight_spread = draw.tnlu_per_table(0.01, 10)
    noise_spread = draw.tnlu_per_table(0.0001, 0.3)
    shared_noise = draw.chance()
    blocks = torch.where(draw.chance(), draw.between(1, math.sqrt(width) + 1).floor(), 1.0)
    choices = draw.rng.integers(len(ACTIVATIONS), size=draw.tables)
    users = {
        ACTIVATIONS[choice]: upload(torch.from_numpy((choices == choice).nonzero()[0]), draw.device)
        for choice in set(choices)
    }

    nodes = [roots]
    for _ in range(layers):
        parents = nodes[-1].shape[2]
        parent_block = (draw.arange(parents).view(-1, 1) * blocks / parents).floor()
        child_block = (draw.arange(width) * blocks / width).floor()
        kept = draw.uniform(parents, width) >= dropout
        edges = torch.where(blocks > 1, parent_block == child_block, kept)
        weights = draw.normal(parents, width) * weight_spread * edges
        noise_mean = torch.where(shared_noise, draw.normal(1, 1), draw.normal(1, width))
        noise_scale = torch.where(shared_noise, 1.0, draw.normal(1, width).abs())
        noise = (noise_mean + noise_scale * draw.normal(roots.shape[1], width)) * noise_spread
        values = torch.baddbmm(noise, nodes[-1], weights).clamp(-LARGEST_VALUE, LARGEST_VALUE)
        for activation, tables in users.items():
            values[tables] = activation(values[tables])
        nodes.append(values)
    return torch.cat(nodes[1:], 2)


def _depth_and_width(draw: Sampler) -> tuple[int, int]:
    return 2 + round(draw.tnlu(1, 6)), 4 + round(draw.tnlu(5, 130))


def causal_model(draw: Sampler, rows: int, features: int) -> tuple[Tensor, Tensor]:
    """Features and a scalar target are all nodes of one graph, so either may cause the other."""
    layers, width = _depth_and_width(draw)
    width = max(width, math.ceil((features + 1) / layers))
    count = layers * width
    nodes = _hidden_nodes(draw, _inputs(draw, rows, 1 + round(draw.tnlu(1, 12))), layers, width)

    last_layer = count - 1 - draw.index(width, 1, 1)
    target = torch.where(draw.chance(), last_layer, draw.index(count, 1, 1))
    block_centre = draw.between(0, count)
    adjacent = (draw.arange(count) - block_centre).abs()
    rank = torch.where(draw.chance(), adjacent, draw.uniform(1, count)).scatter(2, target, math.inf)
    in_order = rank.topk(features, largest=False).indices.sort().values
    shuffled = in_order.gather(2, draw.uniform(1, features).argsort())
    observed = torch.where(draw.chance(), in_order, shuffled)
    return standardise(pick_columns(nodes, observed)), pick_columns(nodes, target)


def neural_network(draw: Sampler, rows: int, features: int) -> tuple[Tensor, Tensor]:
    """The features are the inputs of a random network, and the target is its output."""
    inputs = _inputs(draw, rows, features)
    return standardise(inputs), _hidden_nodes(draw, inputs, *_depth_and_width(draw))[:, :, -1:]
