"""python -m pfnrt_train.recommender --help"""

from pathlib import Path

import typer

from pfnrt_train.evaluation.datasets import read_folder

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)


@app.callback()
def main() -> None:
    """Builds and judges the pipeline recommender."""


@app.command()
def search(folder: Path, scores: Path, rounds: int = 5) -> None:
    """Try pipelines on each table of FOLDER, adding to the CSV file SCORES. It resumes."""
    from pfnrt_train.recommender.search import search

    search(list(read_folder(folder)), scores, rounds)


if __name__ == "__main__":
    app()
