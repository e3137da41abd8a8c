"""What a training run is made of, and the presets."""

from dataclasses import dataclass

from pfnrt import _runtime
from pfnrt.networks.row_attention import Sizes
from pfnrt_train.prior import MECHANISMS, REFINEMENTS, SHAPES
from pfnrt_train.recipes import RECIPES


@dataclass(frozen=True)
class Settings:
    recipe: str = "head-start"
    prior: tuple[str, ...] = MECHANISMS + REFINEMENTS
    width: int = 96
    layers: int = 3
    heads: int = 3
    hidden: int = 192
    # None: every table has `table_rows` rows, split at a uniform place. Otherwise the number of
    # training rows varies, up to `table_rows`.
    test_rows: int | None = 128
    table_rows: int = 1024
    batch_rows: int = 1024  # a batch holds as many tables as fit, and at least one
    batches: int = 4  # a step, over all processes
    optimiser: str = "muon"
    learning_rate: float = 4e-3
    steps: int | None = None  # None: the run is as long as its minutes
    seed: int = 0

    def __post_init__(self) -> None:
        recipes = [*RECIPES, "regression"]
        if self.recipe not in recipes:
            raise ValueError(f"Unknown recipe {self.recipe!r}: choose from {', '.join(recipes)}")
        extras = REFINEMENTS + SHAPES
        if set(self.prior) - {*MECHANISMS, *extras} or not set(self.prior) & set(MECHANISMS):
            raise ValueError(
                f"A prior is one or more of {', '.join(MECHANISMS)}, with any of "
                f"{', '.join(extras)}; got {', '.join(self.prior)}"
            )

    @property
    def sizes(self) -> Sizes:
        inputs, outputs = _runtime.recipe_sizes(self.recipe)
        return Sizes(inputs, self.width, self.layers, self.heads, self.hidden, outputs)


PRESETS = {
    "compact": Settings(),
    "compact-gpu": Settings(width=128, layers=6, heads=4, hidden=256, batch_rows=32768, batches=8),
    # Meant to start from compact's weights, hence the small steps.
    "tandem": Settings(
        recipe="tandem",
        prior=MECHANISMS + REFINEMENTS + SHAPES,
        table_rows=2048,
        learning_rate=4e-4,
    ),
    "regression": Settings(
        recipe="regression",
        width=64,
        layers=2,
        heads=2,
        hidden=128,
        table_rows=1536,
        steps=1500,
    ),
    # The paper's E.1 and E.3: 18,000 steps of 512 tables. It tried rates of 1e-3, 3e-4 and 1e-4.
    "paper": Settings(
        recipe="paper",
        prior=("scm", "bnn"),
        width=512,
        layers=12,
        heads=4,
        hidden=1024,
        test_rows=None,
        batch_rows=8 * 1024,
        batches=64,
        optimiser="adam",
        learning_rate=1e-4,
        steps=18_000,
    ),
}
