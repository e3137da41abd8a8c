"""pfnrt auto"""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, echo

from pfnrt.cli import options as opt
from pfnrt.cli.fitting import check_files, given
from pfnrt.cli.reading import FileOptions, read_test, read_training
from pfnrt.cli.writing import check_csv_name, prediction_lines, write_predictions

SHOWN = 10


def _summary(classifier: Any) -> str:
    board = classifier.leaderboard_
    usable = [entry["pipeline"] for entry in board if entry["status"] == "ok"]
    rival = next((name for name in usable if name != "PFN"), "")
    shares = {"PFN": classifier.pfn_weight_, rival: 1 - classifier.pfn_weight_}
    lines = [
        "Chosen: " + " + ".join(f"{share:.0%} {name}" for name, share in shares.items() if share),
        f"\nThe best of {len(board)} pipelines, on held-out rows",
        " Brier  Accuracy  Seconds  Pipeline",
    ]
    for entry in board[:SHOWN]:
        validated, status = entry["brier"] is not None, entry["status"]
        scores = f"{entry['brier']:.4f}  {entry['accuracy']:8.4f}" if validated else ""
        remark = "" if status == "ok" else f" [{status}]"
        lines.append(f"{scores:16}  {entry['seconds']:7.2f}  {entry['pipeline']}{remark}")
    stages = ", ".join(f"{stage} {seconds:.2f}" for stage, seconds in classifier.timings_.items())
    return "\n".join([*lines, f"\nSeconds: {stages}"])


def auto(
    train: opt.TableFile,
    target: opt.Target,
    test: Annotated[Path | None, Argument(help="A table to classify.")] = None,
    description: Annotated[str | None, Option(help="What the rows and columns are.")] = None,
    time_budget: Annotated[float, Option(help="Seconds.")] = 3.0,
    text_model: Annotated[Path | None, Option(help="A folder, in place of the download.")] = None,
    output: opt.Output = None,
    keep: opt.Keep = None,
    categorical: opt.Categorical = None,
    encoding: opt.Encoding = None,
    delimiter: opt.Delimiter = None,
    decimal: opt.Decimal = None,
    date_order: opt.DateOrder = None,
    seed: opt.Seed = None,
    threads: opt.Threads = None,
) -> None:
    """Find a pipeline within a time budget and show the leaderboard. With TEST, classify it."""
    from pfnrt import AutoClassifier

    if test is None and (output or keep):
        raise ValueError("--output and --keep are for predictions: name a TEST table too")
    check_files(output, train, *filter(None, [test]))
    check_csv_name(output)
    files = FileOptions(encoding, delimiter, decimal, date_order)
    table = read_training(train, target, files, categorical or ())
    classifier = AutoClassifier(
        time_budget, threads, categorical or None, text_model, **given(random_state=seed)
    )
    classifier.fit(table.features, table.labels, description)
    echo(_summary(classifier), err=test is not None)
    if test:
        chunks = read_test(test, classifier._encoder.layout_, table.spelling, files, keep or ())
        parts = prediction_lines(classifier, chunks)
        write_predictions(parts, classifier.classes_, keep or (), output)
