"""python -m pfnrt_train.recommender --help"""

import typer

from pfnrt_train.recommender.search import search
from pfnrt_train.recommender.training import train_and_export

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
app.command()(search)
app.command("train")(train_and_export)

if __name__ == "__main__":
    app()
