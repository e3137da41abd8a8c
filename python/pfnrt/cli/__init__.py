"""The `pfnrt` command."""

import os
import sys
import warnings

import typer

from pfnrt.cli import analyse, auto, classify, info, offline

app = typer.Typer(
    help="Classify tables with a prior-data fitted network.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
for command in (
    classify.predict,
    classify.fit,
    analyse.evaluate,
    analyse.explain,
    auto.auto,
    info.info,
    offline.export,
    offline.train,
    offline.score,
):
    app.command()(command)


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
