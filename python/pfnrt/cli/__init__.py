"""The `pfnrt` command."""

import gc
import os
import sys
import warnings
from importlib import import_module
from typing import Annotated

import typer

from pfnrt import __version__
from pfnrt.cli.options import with_option_groups

# In the order of the help. Each is a function of that name, in the module of that name.
COMMANDS = (
    "predict",
    "fit",
    "compile",
    "serve",
    "evaluate",
    "explain",
    "drift",
    "compare",
    "bench",
    "auto",
    "info",
)


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"pfnrt {__version__}")
        raise typer.Exit


def _before_any_command(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def _app(asked: str | None) -> typer.Typer:
    """With only the command that is `asked` for, if it is ours: all of them take 0.1 s to load."""
    app = typer.Typer(
        help="Predict from tables with a prior-data fitted network.",
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        callback=_before_any_command,
    )
    for name in [asked] if asked in COMMANDS else COMMANDS:
        module = import_module(f"pfnrt.cli.{'predict' if name == 'fit' else name}")
        app.command()(with_option_groups(getattr(module, name)))
    if asked not in COMMANDS:
        from importlib.metadata import distribution

        # The packages that export and train stand above this one, and register their own commands.
        for point in distribution("pfnrt").entry_points.select(group="pfnrt.commands"):
            app.command(point.name)(point.load())
    return app


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error) or type(error).__name__


def main() -> None:
    gc.set_threshold(50_000)  # or imports are searched for garbage again and again
    warnings.showwarning = lambda message, *_: typer.echo(f"Note: {message}", err=True)
    try:
        _app(next(iter(sys.argv[1:]), None))(prog_name="pfnrt")
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (ValueError, OSError, ImportError, MemoryError) as error:
        typer.echo(f"Error: {_describe(error)}", err=True)
        sys.exit(1)
