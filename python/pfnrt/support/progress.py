"""The progress bar of long jobs."""

from rich.console import Console
from rich.progress import BarColumn, Progress, TimeElapsedColumn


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
