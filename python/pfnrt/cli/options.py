"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from rich.console import Console
from rich.progress import BarColumn, Progress, TimeElapsedColumn
from typer import Argument, Option

FILES, RUNNING = "Reading files", "Running the model"

TableFile = Annotated[Path, Argument(help="CSV, TSV or Parquet; gzip is fine, and - is stdin.")]
Target = Annotated[str, Option("--target", "-t", help="The column to predict.")]
TableOrFit = Annotated[Path, Argument(help="A training table, or a .pfn file from pfnrt fit.")]
OptionalTarget = Annotated[str | None, Option("--target", "-t", help="The column to predict.")]
Output = Annotated[Path | None, Option("--output", "-o", help="A CSV file. Default: stdout.")]
Keep = Annotated[
    list[str] | None,
    Option(help="A test column, such as an id, to copy to the output. Repeatable."),
]
Categorical = Annotated[
    list[str] | None,
    Option(help="A column whose numbers are category codes. Repeatable.", rich_help_panel=FILES),
]
Encoding = Annotated[str | None, Option(help="Default: UTF-8.", rich_help_panel=FILES)]
Delimiter = Annotated[str | None, Option(help="One character, or tab.", rich_help_panel=FILES)]
Decimal = Annotated[str | None, Option(help="The decimal mark: . or ,", rich_help_panel=FILES)]
DateOrder = Annotated[str | None, Option(help="dmy, mdy or ymd.", rich_help_panel=FILES)]
Model = Annotated[
    str | None, Option(help="compact (default), tabpfn-v1 or a folder.", rich_help_panel=RUNNING)
]
Members = Annotated[
    int | None, Option("--n-estimators", min=1, help="Default: 4.", rich_help_panel=RUNNING)
]
Seed = Annotated[int | None, Option(min=0, help="Default: 0.", rich_help_panel=RUNNING)]
Engine = Annotated[
    str | None, Option(help="auto, native, onnxruntime or triton.", rich_help_panel=RUNNING)
]
Device = Annotated[str | None, Option(help="auto, cpu, cuda or cuda:N.", rich_help_panel=RUNNING)]
Precision = Annotated[
    str | None, Option(help="auto, float32, float16, bfloat16 or int8.", rich_help_panel=RUNNING)
]
Threads = Annotated[int | None, Option(min=1, help="Default: all.", rich_help_panel=RUNNING)]


def progress_bar() -> Progress:
    """On a terminal only, and gone when it ends."""
    console = Console(stderr=True)
    return Progress(
        "{task.description}",
        BarColumn(),
        TimeElapsedColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not console.is_terminal,
    )
