"""python -m tools.recommender --help"""

import typer

from tools.recommender.contest import contest
from tools.recommender.search import search
from tools.recommender.training import train_and_export
from tools.recommender.validation import validate

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
app.command()(search)
app.command("train")(train_and_export)
app.command()(validate)
app.command()(contest)

if __name__ == "__main__":
    app()
