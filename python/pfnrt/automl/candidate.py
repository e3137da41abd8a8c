"""A pipeline by name: its three primitives and their settings."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Self

from sklearn.pipeline import Pipeline

from pfnrt.automl.estimators import ESTIMATORS, PFN
from pfnrt.automl.primitive import Settings
from pfnrt.automl.transformers import NO_SELECTOR, PREPROCESSORS, SELECTORS
from pfnrt.estimators.classifier import TabPFNClassifier

# Selection comes first, since a scaler would hide the variances from it.
SLOTS = {"selector": SELECTORS, "preprocessor": PREPROCESSORS, "estimator": ESTIMATORS}
PRIMITIVES = {primitive.name: primitive for slot in SLOTS.values() for primitive in slot}


@dataclass(frozen=True)
class Candidate:
    selector: str
    preprocessor: str
    estimator: str
    settings: dict[str, Settings] = field(default_factory=dict)  # by primitive
    takes_dense = True

    @classmethod
    def usual(cls, estimator: str, settings: Settings | None = None) -> "Candidate":
        chosen = {estimator: settings} if settings else {}
        return cls(NO_SELECTOR, PRIMITIVES[estimator].scaler, estimator, chosen)

    def build(self, seed: int) -> Pipeline:
        steps = []
        for slot in SLOTS:
            primitive = PRIMITIVES[getattr(self, slot)]
            if primitive.prototype is not None:
                steps.append((slot, primitive.build(self.settings.get(primitive.name, {}), seed)))
        return Pipeline(steps)

    def __str__(self) -> str:
        parts = []
        for name in (self.selector, self.preprocessor, self.estimator):
            settings = self.settings.get(name, {}).items()
            listed = ", ".join(f"{key.rpartition('__')[2]}={value}" for key, value in settings)
            if PRIMITIVES[name].prototype is not None:
                parts.append(f"{name} ({listed})" if listed else name)
        return " > ".join(parts)


@dataclass(frozen=True)
class DefaultModel(Candidate):
    """TabPFNClassifier as it comes. It has nothing to tune, and reads categories itself."""

    categorical_features: tuple[int, ...] = ()
    takes_dense = False

    @classmethod
    def of(cls, categorical_features: Iterable[int]) -> Self:
        return cls("", "", PFN, {}, tuple(map(int, categorical_features)))

    def build(self, seed: int) -> Pipeline:
        classifier = TabPFNClassifier(
            device="cpu",
            categorical_features=list(self.categorical_features),
            random_state=seed,
            on_unseen="ignore",  # a fold lacks some levels, and the encoder reports new ones
        )
        return Pipeline([("estimator", classifier)])

    def __str__(self) -> str:
        return "PFN with trees (tandem)"
