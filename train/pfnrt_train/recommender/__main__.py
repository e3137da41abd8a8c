"""python -m pfnrt_train.recommender --help"""

from pathlib import Path

import torch
import typer

from pfnrt.models.finding import cache_folder
from pfnrt_train.evaluation.datasets import read_folder
from pfnrt_train.recommender import dataset, training
from pfnrt_train.recommender.validation import cross_validate

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)


@app.callback()
def main() -> None:
    """Builds and judges the pipeline recommender."""


@app.command()
def search(folder: Path, scores: Path, rounds: int = 5) -> None:
    """Try pipelines on each table of FOLDER, adding to the CSV file SCORES. It resumes."""
    from pfnrt_train.recommender.search import search

    search(list(read_folder(folder)), scores, rounds)


@app.command()
def train(folder: Path, scores: Path, output: Path) -> None:
    """Train on the SCORES of FOLDER's tables, and write the ONNX file OUTPUT."""
    meta = dataset.read_meta_dataset(folder, scores)
    network = training.train(meta.nodes, torch.tensor(meta.regrets), meta.primitives)
    training.export(network, meta.nodes, dataset.best_settings(meta.scores), output)


@app.command()
def validate(folder: Path, scores: Path) -> None:
    """Cross-validate the graph network beside two plain rivals."""
    regrets = cross_validate(dataset.read_meta_dataset(folder, scores))
    typer.echo(regrets.to_string(float_format="{:.4f}".format))


@app.command()
def contest(folder: Path, splits: int = 2) -> None:
    """Score the bundled recommender and its peers on FOLDER's `automl_paper_test` tables."""
    from pfnrt_train.recommender.contest import contest

    typer.echo(contest(folder, splits, cache_folder() / "scores"))


if __name__ == "__main__":
    app()
