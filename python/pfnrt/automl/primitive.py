"""One step that a pipeline can have."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.base import clone

Settings = dict[str, Any]


@dataclass(frozen=True)
class Primitive:
    name: str
    prototype: Any  # an unfitted scikit-learn object, or None to leave the slot empty
    description: str  # the recommender knows a primitive by this text's embedding
    space: dict[str, list[Any]] = field(default_factory=dict)
    scaler: str = "standard scaler"  # what an estimator follows, unless another is chosen

    def build(self, settings: Settings, seed: int) -> Any:
        step = clone(self.prototype)
        seeds = {name: seed for name in step.get_params() if name.endswith("random_state")}
        return step.set_params(**seeds, **settings)

    def draw(self, random: np.random.Generator) -> Settings:
        return {name: values[random.integers(len(values))] for name, values in self.space.items()}


def decades(low: int, high: int) -> list[float]:
    """Two values for each power of ten, from 10^low to 10^high."""
    return [float(f"{digit}e{power}") for power in range(low, high + 1) for digit in (1, 3)][:-1]
