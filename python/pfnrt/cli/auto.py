"""pfnrt auto"""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, echo

import pfnrt
from pfnrt.cli import fitting as fits
from pfnrt.cli import options as opt
from pfnrt.files import scoring
from pfnrt.files.job import Job
from pfnrt.files.predictions import collected
from pfnrt.files.reading import read_training
from pfnrt.files.writing import check_output_name

SHOWN = 10
SCORES = "{brier:.4f}  {accuracy:8.4f}  {auc:7.4f}  {log_loss:8.4f}"


def _summary(classifier: Any) -> str:
    board = classifier.leaderboard_
    usable = [entry["pipeline"] for entry in board if entry["status"] == "ok"]
    rival = next((name for name in usable if name != "PFN"), "")
    shares = {"PFN": classifier.pfn_weight_, rival: 1 - classifier.pfn_weight_}
    lines = [
        "Chosen: " + " + ".join(f"{share:.0%} {name}" for name, share in shares.items() if share),
        f"\nThe best of {len(board)} pipelines, on held-out rows",
        " Brier  Accuracy  ROC AUC  Log loss  Seconds  Pipeline",
    ]
    for entry in board[:SHOWN]:
        validated, status = entry["brier"] is not None, entry["status"]
        scores = SCORES.format(**entry) if validated else ""
        remark = "" if status == "ok" else f" [{status}]"
        lines.append(f"{scores:35}  {entry['seconds']:7.2f}  {entry['pipeline']}{remark}")
    stages = ", ".join(f"{stage} {seconds:.2f}" for stage, seconds in classifier.timings_.items())
    return "\n".join([*lines, f"\nSeconds: {stages}"])


def auto(
    train: opt.TableFile,
    target: opt.Target,
    test: Annotated[Path | None, Argument(help="A table to classify.")] = None,
    description: Annotated[str | None, Option(help="What the rows and columns are.")] = None,
    time_budget: Annotated[float, Option(help="Seconds.")] = 3.0,
    text_model: Annotated[Path | None, Option(help="A folder, in place of the download.")] = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", help="A .pfn file for the result, or a file for the predictions."),
    ] = None,
    keep: opt.Keep = None,
    categorical: opt.Categorical = None,
    seed: opt.Seed = None,
    threads: opt.Threads = None,
    *,
    files: opt.FileOptions,
) -> None:
    """Find a pipeline within a time budget and show the leaderboard. With TEST, classify it."""
    saved = output if output and output.suffix.lower() == ".pfn" else None
    predictions = None if saved else output
    if test is None and (predictions or keep):
        raise ValueError(
            "--output and --keep are for predictions: name a TEST table too. To save the result, "
            "end the output's name in .pfn"
        )
    fits.check_files(output, train, test)
    check_output_name(predictions, takes_parquet=True)
    table = read_training(train, files, target, threads, categorical=categorical)
    seed = seed or 0
    job = Job(files, predictions, keep or (), threads=threads)
    with ExitStack() as stack:
        opened = stack.enter_context(fits.checked_test(test, table, job)) if test else None
        classifier = pfnrt.AutoClassifier(time_budget, threads, table.categorical, text_model, seed)
        classifier.fit(table.features, table.targets, description)
        echo(_summary(classifier), err=test is not None)
        if saved:
            compiled = pfnrt.compile(
                classifier, table.features, n_threads=threads, random_state=seed
            )
            compiled.save(saved)
            echo(f"Wrote {saved}", err=True)
        if opened:
            scorer = scoring.Scorer(
                classifier.schema, classifier.classes_, classifier.predict_proba
            )
            next_part, advance = stack.enter_context(collected(scorer.classes, job))
            scoring.score_table(scorer, opened, job, next_part(), advance)
