"""The `pfnrt` command."""

import os
import sys
import warnings
from importlib.metadata import distribution
from typing import Annotated

import typer

from pfnrt import __version__
from pfnrt.cli import auto, compare, compile, drift, evaluate, explain, info, predict, serve
from pfnrt.cli.options import with_option_groups

app = typer.Typer(
    help="Predict from tables with a prior-data fitted network.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
for command in (
    predict.predict,
    predict.fit,
    compile.compile,
    serve.serve,
    evaluate.evaluate,
    explain.explain,
    drift.drift,
    compare.compare,
    auto.auto,
    info.info,
):
    app.command()(with_option_groups(command))
# The packages that export and train stand above this one, and register their own commands.
for point in distribution("pfnrt").entry_points.select(group="pfnrt.commands"):
    app.command(point.name)(point.load())


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"pfnrt {__version__}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error) or type(error).__name__


def main() -> None:
    warnings.showwarning = lambda message, *_: typer.echo(f"Note: {message}", err=True)
    try:
        app(prog_name="pfnrt")
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (ValueError, OSError, ImportError, MemoryError) as error:
        typer.echo(f"Error: {_describe(error)}", err=True)
        sys.exit(1)
