from collections.abc import Callable, Iterable, Sequence
from enum import Enum
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import NDArray

version: str
quantile_levels: list[float]  # of a regression's scores, after the mean

_Levels = list[float] | None  # None asks for probabilities
_Notations = list[tuple[str, int]] | None  # for each column, a decimal mark and a date order
_Unseen = list[tuple[int, int, str, int]] | None  # a column, a count, an example and its row
_Cell = None | bool | int | float | str | tuple[float]

class RecipeKind(Enum):
    plain = 0
    hybrid = 1
    published = 2

class Capabilities:
    kind: RecipeKind
    is_regression: bool
    classes: int
    even_quantiles: int

class Model:
    capabilities: Capabilities
    recipe: str
    architecture: str
    hash: int
    weights_size: int  # in bytes
    @staticmethod
    def load(folder: str | PathLike[str]) -> Model: ...
    @property
    def sizes(self) -> dict[str, int]: ...
    def offset(self, name: str) -> int: ...
    # These views are valid while the model lives. One of its matrices keeps them all in memory.
    def section(self, name: str) -> memoryview: ...
    def weights_file(self) -> memoryview: ...
    def context_graph(self) -> memoryview: ...
    def query_graph(self) -> memoryview: ...

class Source:
    @staticmethod
    def of_objects(objects: Iterable[Any], column: object) -> Source: ...
    @staticmethod
    def of_numbers(array: NDArray[Any]) -> Source: ...
    @staticmethod
    def of_ticks(ticks: NDArray[np.int64], per_second: int, are_moments: bool) -> Source: ...
    @staticmethod
    def of_sparse(size: int, rows: NDArray[Any], values: Source) -> Source: ...
    def in_zone(self, name: str) -> Source: ...
    def __len__(self) -> int: ...
    def pick(self, places: NDArray[Any]) -> Source: ...  # a negative place is a gap
    def describe(self, row: int) -> str: ...
    # The distinct cells, and each row's place among them.
    def factorise(self) -> tuple[list[_Cell], NDArray[np.int64]]: ...
    def holds_only_digits(self) -> bool: ...
    def parse(
        self, as_dates: bool, mark: str, order: int
    ) -> tuple[NDArray[np.float64], NDArray[np.uint8], int]: ...  # values, outcomes, a zone
    # The vocabulary, and as a CSR matrix's offsets and indices, each row's distinct words.
    def zones(self, order: int) -> list[tuple[float, str, float | None]]: ...
    def tokenise(self) -> tuple[list[str], NDArray[np.int64], NDArray[np.int32]]: ...

class ArrowColumn(Source):
    name: str
    is_dictionary: bool
    is_ordered: bool
    def metadata(self, key: str) -> str: ...
    def dictionary(self) -> ArrowColumn: ...

# A table's columns; or the one `column`, if the exporter is that.
def read_arrow(exporter: object, column: str | None = None) -> list[ArrowColumn]: ...

class Schema:
    names: list[str]
    used: list[int]
    def __init__(
        self,
        columns: Sequence[tuple[Any, ...]],  # the fields of Column
        derived: Sequence[tuple[int, int, list[float], float]],
        used: list[int],
    ) -> None: ...
    def columns(self) -> list[tuple[Any, ...]]: ...
    def derived(self) -> list[tuple[int, int, list[float], float]]: ...
    def read(
        self, sources: list[Source | None], rows: int, notations: _Notations
    ) -> tuple[NDArray[np.float64], _Unseen]: ...
    # Features from one value for each column. Word scores are NaN.
    def derive(self, values: NDArray[Any]) -> NDArray[np.float64]: ...

class RandomWalk:
    slot: int
    first: float
    last: float
    rate: float
    def __init__(self, slot: int, first: float, last: float, rate: float) -> None: ...

class Amounts:
    def __init__(self, variance_power: float, mean_unit: float, quantile_unit: float) -> None: ...

class Task:
    is_regression: bool
    width: int
    classes: list[str]
    centre: float
    scale: float
    lowest: float
    highest: float
    has_quantiles: bool
    quantile_levels: list[float]
    mean_unit: float
    quantile_unit: float
    exposure: tuple[float, float, float, float]  # see Exposure; the first is 0 for none
    random_walk: RandomWalk | None
    borders: list[float]  # of its buckets, if it has them
    @staticmethod
    def classification(classes: Sequence[str]) -> Task: ...
    @staticmethod
    def regression(
        centre: float,
        scale: float,
        lowest: float = ...,
        highest: float = ...,
        has_quantiles: bool = True,
        even_quantiles: int = 0,
        *,
        mean_unit: float = 0,
        quantile_unit: float = 0,
        borders: Any = ...,
    ) -> Task: ...
    def quantiles(self, scores: NDArray[Any], levels: Sequence[float]) -> list[float]: ...
    def with_exposure(
        self, usual: float, power: float, dispersion: float, variance_power: float
    ) -> Task: ...
    def with_random_walk(self, walk: RandomWalk | None) -> Task: ...
    def means(self, scores: NDArray[Any]) -> NDArray[np.float64]: ...
    def for_exposures(
        self, rates: NDArray[Any], exposures: NDArray[Any], levels: Sequence[float]
    ) -> NDArray[np.float64]: ...

class Options:
    members: int  # 0: the recipe's usual number
    seed: int
    def __init__(
        self,
        members: int = 0,
        seed: int = 0,
        class_shifts: bool = True,
        feature_shifts: bool = True,
        alternates: bool = True,
        settings: dict[str, Any] = ...,
    ) -> None: ...
    def with_draws(self, draws: Sequence[dict[str, Any]]) -> Options: ...
    def with_rows(self, rows: int) -> Options: ...

class Context:
    features: list[int]  # those that it reads
    tree_weight: float  # in a regression's mean
    model: Model
    members: int
    products: float  # the network's multiply-adds for one test row
    # None when no feature varies. It takes `labels` and `classes`, or `targets`.
    @staticmethod
    def fit(
        model: Model,
        schema: Schema,
        features: NDArray[Any],
        options: Options,
        threads: int,
        *,
        labels: NDArray[Any] | None = None,
        classes: int = 0,
        targets: NDArray[Any] | None = None,
        hints: NDArray[Any] | None = None,
        weights: NDArray[Any] | None = None,
        groups: NDArray[Any] | None = None,
        slots: NDArray[Any] | None = None,
        amounts: Amounts | None = None,
    ) -> Context | None: ...

class Part:
    name: str

class Mix:
    network_share: float
    part_share: float
    offsets: list[float]
    def __init__(
        self,
        network_share: float,
        part_share: float,
        offsets: list[float],
        reliance: Sequence[float] = (),
        prior: Sequence[float] = (),
        large_shift: float = 0,
        large_score: float = 0,
    ) -> None: ...

class Decision:
    positive: int
    is_named: bool
    threshold: float | None
    def __init__(
        self, positive: int = 0, is_named: bool = False, threshold: float | None = None
    ) -> None: ...
    def choose(self, probabilities: NDArray[Any]) -> NDArray[np.int64]: ...

def rarest_class(totals: NDArray[Any]) -> int: ...

class ColumnSummary:
    column: int
    cuts: list[float]
    level_bins: list[int]
    counts: list[int]  # of 16 bins, the gaps, and the levels that occur once

class Summary:
    rows: int
    independent_rows: int
    columns: list[ColumnSummary]

class Drift:
    column: int | None
    rows: int
    distance: float
    recent_distance: float
    moved: bool
    counts: list[int]  # of 16 bins, the gaps, and the unseen levels
    gaps: float
    training_gaps: float
    out_of_range: float
    unseen: float
    output: int
    mean: float
    training_mean: float

_Answered = tuple[NDArray[Any], _Unseen, list[Drift] | None]

class Fit:
    decision: Decision
    summary: Summary | None
    schema: Schema
    task: Task
    context: Context | None
    part: Part | None
    encoded_precision: str  # empty unless its file held the encoded context
    mix: Mix
    background: NDArray[np.float64]  # (rows, the schema's width)
    background_weights: NDArray[np.float64] | None  # from 0 to 1; None if they are equal
    training_notes: NDArray[np.float32]  # flat: see fitting/embedding.py
    notes: str
    def __init__(
        self,
        schema: Schema,
        task: Task,
        context: Context | None,
        part: Part | None,
        mix: Mix,
        background: NDArray[Any],
        notes: str,
        *,
        decision: Decision | None = None,
        background_weights: NDArray[Any] | None = None,
        training_notes: NDArray[Any] | None = None,
    ) -> None: ...
    @staticmethod
    def load(
        path: str | PathLike[str],
        threads: int = 0,
        folders: Callable[[], Sequence[PathLike[str]]] = ...,
    ) -> Fit: ...
    def save(self, path: str | PathLike[str]) -> None: ...
    def replace(self, *, decision: Decision | None = None, notes: str | None = None) -> Fit: ...

class Predictor:
    fit: Fit
    def __init__(
        self, fit: Fit, engine: object, threads: int, report: Callable[[float], None] | None = None
    ) -> None: ...
    def save(self, path: str | PathLike[str], link: str | None) -> None: ...
    def embed(self, features: NDArray[Any]) -> NDArray[np.float32]: ...
    def member_scores(self, features: NDArray[Any]) -> NDArray[np.float32]: ...
    def with_fit(self, fit: Fit) -> Predictor: ...
    def summarised(
        self, features: NDArray[Any], groups: int | None, weights: NDArray[Any] | None = None
    ) -> Predictor: ...
    def drift(self, with_recent: bool) -> list[Drift]: ...
    def reset_drift(self) -> None: ...
    def on_records(
        self,
        records: tuple[dict[Any, Any], ...],
        names: tuple[str, ...],
        check: Callable[[Any], None],
        levels: _Levels,
    ) -> _Answered: ...
    def on_sources(
        self, sources: list[Source | None], rows: int, notations: _Notations, levels: _Levels
    ) -> _Answered: ...
    def on_numbers(self, table: NDArray[Any], levels: _Levels) -> _Answered: ...
    def on_features(self, features: NDArray[Any], levels: _Levels) -> NDArray[Any]: ...
    def scores(self, features: NDArray[Any]) -> NDArray[np.float32]: ...

def make_forest(
    inputs: list[tuple[list[tuple[int, NDArray[Any]]], NDArray[Any], int]],
    base: NDArray[Any],
    tree_sizes: NDArray[Any],
    tree_outputs: NDArray[Any],
    node_inputs: NDArray[Any],
    node_lefts: NDArray[Any],
    node_cuts: NDArray[Any],
    leaves: NDArray[Any],
) -> Part: ...
def background_rows(rows: int, width: int) -> list[int]: ...
def weighted_rows(weights: NDArray[Any], count: int) -> list[int]: ...
def recipe_sizes(name: str) -> tuple[int, int]: ...
def is_missing_code(text: str) -> bool: ...
def parse_plain_number(text: str) -> float | None: ...
def write_weights(path: PathLike[str], sections: list[tuple[str, bytes]]) -> None: ...
def check_limits(rows: int, columns: int, classes: int) -> None: ...
def replace_file(path: str | PathLike[str], content: bytes) -> None: ...
def usable_threads(wanted: int) -> int: ...
def instruction_set() -> str: ...
def instruction_sets() -> list[str]: ...

class Reasons:
    base: float
    def __init__(self, fit: Fit) -> None: ...
    @staticmethod
    def can_explain(fit: Fit) -> bool: ...
    def explain(self, features: NDArray[Any], threads: int) -> NDArray[np.float64]: ...

class Lookup:
    slot: int
    knots: list[float]
    level_rows: list[int]
    rows: int
    def __init__(self, slot: int, knots: list[float], level_rows: list[int]) -> None: ...

class Student(Part):
    def lookups(self) -> list[Lookup]: ...
    def scores(self, features: NDArray[Any]) -> NDArray[np.float32]: ...
    # Each with its bias: the table, and then the layers as (outputs, inputs).
    def matrices(self) -> list[tuple[NDArray[np.float32], NDArray[np.float32]]]: ...

class StudentTrainer:
    def __init__(
        self,
        lookups: list[Lookup],
        features: NDArray[Any],
        targets: NDArray[Any],
        are_probabilities: bool,
        width: int,
        hidden_layers: int,
        steps: int,
        batch: int,
        seed: int,
        directions: list[int],
        output_signs: list[int],
    ) -> None: ...
    def advance(self, steps: int, threads: int) -> None: ...
    def finish(self, scales: NDArray[Any], shifts: NDArray[Any]) -> Student: ...
