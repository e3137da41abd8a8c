"""pfnrt fit and pfnrt predict"""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from pfnrt.analysis.formatting import plain
from pfnrt.cli import fitting as fits
from pfnrt.cli import options as opt
from pfnrt.files import folders, scoring
from pfnrt.files.job import Job
from pfnrt.files.predictions import collected
from pfnrt.files.writing import check_output_name
from pfnrt.predictor import drift_reports
from pfnrt.predictor.predictor import Predictor
from pfnrt.support.parameters import quantile_levels
from pfnrt.tables.unseen import check_policy


def _pairs(metadata: list[str]) -> dict[str, str]:
    for pair in metadata:
        if "=" not in pair[1:]:
            raise ValueError(f"--metadata takes KEY=VALUE, not {pair!r}")
    return dict(pair.split("=", 1) for pair in metadata)


def fit(
    train: opt.TableFile,
    target: opt.Target,
    output: Annotated[Path, Option("--output", "-o", help="The .pfn file to write.")],
    link_weights: Annotated[
        bool, Option("--link-weights", help="Store only the model's name and hash.")
    ] = False,
    metadata: Annotated[
        list[str] | None, Option(help="KEY=VALUE, which pfnrt info shows. Repeatable.")
    ] = None,
    *,
    files: opt.FileOptions,
    fitting: opt.Fitting,
    running: opt.Running,
) -> None:
    """Fit on a table and save the result. The file holds training rows."""
    fits.check_files(output, train)
    stated = _pairs(metadata or [])
    table = fits.read_with_target(train, target, files, fitting, running)
    predictor = fits.fit_table(table, fitting, running)
    predictor = predictor.noted(origin=predictor.notes.origin | {"target": target})
    predictor.save(output, metadata=stated, weights="linked" if link_weights else "included")
    echo(f"Wrote {output}", err=True)


def _levels(quantiles: str) -> list[float]:
    try:
        levels = quantile_levels(map(float, quantiles.split(","))) if quantiles else []
    except ValueError:
        raise ValueError(
            f"--quantiles takes levels between 0 and 1, as in 0.05,0.95: not {quantiles}"
        ) from None
    return list(dict.fromkeys(levels))


def _count_unseen(predictor: Predictor) -> None:
    for column, count, example, _ in predictor.unseen_log.sightings():
        cells = "1 cell that is" if count == 1 else f"{count} cells that are"
        echo(
            f"Note: Column {predictor.columns[column]!r} has {cells} none of its training "
            f"categories, such as {example}. Such cells count as missing",
            err=True,
        )


def _note_drift(predictor: Predictor) -> None:
    if predictor.stored.summary is None:
        return
    drifts = predictor.drifts(with_recent=False)
    moved = [drift for drift in drifts if drift.moved and not drift.unseen]  # see --on-unseen
    if moved:
        first = drift_reports.sentence(moved[0], predictor.columns, predictor.stored.task.classes)
        echo(f"Note: {plain(first)}. pfnrt drift shows all that has moved", err=True)


def predict(
    train: opt.TableOrFit,
    test: Annotated[Path, Argument(help="A table, or a folder of Parquet files.")],
    target: opt.OptionalTarget = None,
    output: opt.Predictions = None,
    keep: opt.Keep = None,
    quantiles: Annotated[str, Option(help="For a regression, such as 0.05,0.95.")] = "",
    reasons: Annotated[
        bool, Option("--reasons", help="For a compiled fit: what each column adds to the answer.")
    ] = False,
    on_unseen: Annotated[
        str | None, Option(help="warn, ignore or error, for a new category. Default: the fit's.")
    ] = None,
    scheduler: Annotated[
        str | None, Option(help="A Dask scheduler's address, whose workers score the files.")
    ] = None,
    *,
    files: opt.FileOptions,
    fitting: opt.Fitting,
    running: opt.Running,
) -> None:
    """Predict the rows of TEST: the prediction, then each class's probability or each quantile."""
    folder = test.absolute() if test.is_dir() else None
    tests = folders.parquet_files(test) if folder else [test]
    fits.check_files(output, train, *tests)
    check_output_name(output, takes_parquet=True)
    levels, policy = _levels(quantiles), on_unseen and check_policy(on_unseen)
    job = Job(files, output, keep or (), levels, running.threads, folder, exposure=fitting.exposure)
    with ExitStack() as stack:
        opened = None
        if fits.is_fitted_file(train):
            predictor = fits.open_fitted(train, fitting, running)
        else:
            if levels and not fitting.is_regression:
                raise ValueError("--quantiles goes with --task regression")
            if reasons:
                raise ValueError("--reasons is for a compiled fit: see pfnrt fit and pfnrt compile")
            table = fits.read_with_target(train, target, files, fitting, running)
            opened = stack.enter_context(fits.checked_test(tests[0], table, job))
            predictor = fits.fit_table(table, fitting, running)
        policy = policy or predictor.unseen_log.policy
        job = replace(job, on_unseen=policy, explained=predictor.columns if reasons else ())
        scorer = scoring.Scorer.of(predictor, job)
        next_part, advance = stack.enter_context(collected(scorer.classes, job))
        if scheduler is not None:
            for content, rows in scoring.score_on_cluster(predictor, tests, job, scheduler):
                next_part().write_bytes(content)
                advance(rows)
        else:
            if opened:  # standard input can be read only once
                scoring.score_table(scorer, opened, job, next_part(), advance)
            for path in tests[1:] if opened else tests:
                scoring.score_file(scorer, path, job, next_part(), advance)
    if predictor.stored.task.exposure[0] and not fitting.exposure:
        echo("Note: These are for one unit of exposure. --exposure gives each row's own", err=True)
    if policy == "warn":
        _count_unseen(predictor)
    _note_drift(predictor)
