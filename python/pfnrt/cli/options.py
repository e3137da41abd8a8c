"""Options that several commands share. Each stands here once."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, is_dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from pfnrt.files.opening import Dialect

FILES, FITTING, RUNNING = "Reading files", "Fitting", "Running the model"
TASKS = ("classification", "regression")

TableFile = Annotated[Path, Argument(help="CSV, TSV or Parquet; gzip is fine, and - is stdin.")]
Target = Annotated[str, Option("--target", "-t", help="The column to predict.")]
TableOrFit = Annotated[Path, Argument(help="A training table, or a .pfn file from pfnrt fit.")]
OptionalTarget = Annotated[str | None, Option("--target", "-t", help="The column to predict.")]
SavedTarget = Annotated[
    str | None, Option("--target", "-t", help="The column to predict. Default: a saved fit's own.")
]
Costs = Annotated[str | None, Option(help="The costs of a miss and a false alarm, as in 10,1.")]
Json = Annotated[bool, Option("--json", help="Print JSON instead of a table.")]
Output = Annotated[Path | None, Option("--output", "-o", help="A CSV file. Default: stdout.")]
Predictions = Annotated[
    Path | None, Option("--output", "-o", help="A CSV or .parquet file. Default: CSV on stdout.")
]
Keep = Annotated[
    list[str] | None,
    Option(help="A test column, such as an id, to copy to the output. Repeatable."),
]
Categorical = Annotated[
    list[str] | None,
    Option(help="A column whose numbers are category codes. Repeatable.", rich_help_panel=FITTING),
]
Seed = Annotated[int | None, Option(min=0, help="The seed. Default: 0.", rich_help_panel=FITTING)]
Threads = Annotated[int | None, Option(min=1, help="Default: all CPUs.", rich_help_panel=RUNNING)]


def _text(panel: str, description: str) -> Any:
    return Option(help=description, rich_help_panel=panel)


def read_costs(text: str | None) -> dict[str, float] | None:
    if text is None:
        return None
    try:
        missed, false_alarm = map(float, text.split(","))
    except ValueError:
        raise ValueError(
            f"--costs takes those of a miss and a false alarm, as in 10,1: not {text}"
        ) from None
    return {"missed": missed, "false_alarm": false_alarm}


def given(**settings: Any) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if value is not None}


@dataclass(frozen=True)
class FileOptions(Dialect):
    encoding: Annotated[str | None, _text(FILES, "The text encoding. Default: UTF-8.")] = None
    delimiter: Annotated[str | None, _text(FILES, "One character, or tab.")] = None
    decimal: Annotated[str | None, _text(FILES, "The decimal mark: . or ,")] = None
    date_order: Annotated[str | None, _text(FILES, "dmy, mdy or ymd.")] = None


@dataclass(frozen=True)
class Fitting:
    """What a saved fit has settled."""

    task: Annotated[str | None, _text(FITTING, "classification (default) or regression.")] = None
    categorical: Categorical = None
    weight: Annotated[str | None, _text(FITTING, "A column of row weights.")] = None
    group: Annotated[
        str | None, _text(FITTING, "A column that says which rows are of one person or thing.")
    ] = None
    exposure: Annotated[
        str | None, _text(FITTING, "A column, such as years insured, that the target grows with.")
    ] = None
    model: Annotated[
        str | None, _text(FITTING, "tandem (default), tabpfn-3.5, another name or a path.")
    ] = None
    n_estimators: Annotated[
        int | None, Option(min=1, help="The ensemble's size.", rich_help_panel=FITTING)
    ] = None
    seed: Seed = None
    threshold: Annotated[
        float | None, _text(FITTING, "Predict the positive class from this probability up.")
    ] = None
    positive: Annotated[
        str | None, _text(FITTING, "The class of thresholds, precision and reasons.")
    ] = None

    def __post_init__(self) -> None:
        if self.task not in (None, *TASKS):
            raise ValueError(f"--task takes {' or '.join(TASKS)}, not {self.task!r}")
        if self.is_regression and (self.threshold, self.positive) != (None, None):
            raise ValueError("A regression has no --threshold or positive class")

    @property
    def is_regression(self) -> bool:
        return self.task == "regression"

    @property
    def parameters(self) -> dict[str, Any]:
        decision = given(threshold=self.threshold, positive=self.positive)
        return decision | given(
            model=self.model, n_estimators=self.n_estimators, random_state=self.seed
        )


@dataclass(frozen=True)
class Running:
    """What may differ each time that a fit is used."""

    engine: Annotated[str | None, _text(RUNNING, "auto, native, onnxruntime or triton.")] = None
    device: Annotated[str | None, _text(RUNNING, "auto, cpu, cuda or cuda:N.")] = None
    precision: Annotated[
        str | None, _text(RUNNING, "auto, float32, float16, bfloat16 or int8.")
    ] = None
    threads: Threads = None

    @property
    def parameters(self) -> dict[str, Any]:
        placement = given(engine=self.engine, device=self.device, precision=self.precision)
        return placement | given(n_threads=self.threads)


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Shows Typer the fields of each dataclass parameter, and hands the command the dataclass."""
    declared = inspect.signature(command).parameters.values()
    groups: dict[str, Any] = {p.name: p.annotation for p in declared if is_dataclass(p.annotation)}
    fields = {name: inspect.signature(group).parameters for name, group in groups.items()}

    @wraps(command)
    def run(**options: Any) -> None:
        for name, group in groups.items():
            options[name] = group(**{field: options.pop(field) for field in fields[name]})
        command(**options)

    shown = [p for p in declared if p.name not in groups]
    shown += [p.replace(kind=p.KEYWORD_ONLY) for group in fields.values() for p in group.values()]
    run.__signature__ = inspect.Signature(shown)  # type: ignore[attr-defined]
    run.__annotations__ = {p.name: p.annotation for p in shown}
    return run
