"""What the steps of the default classifier's fit earn: the change in its scores without each.

python -m bench.ablation FOLDER all|small|long SPLITS [STEP ...]
"""

import sys
from dataclasses import replace
from math import inf
from typing import Any
from unittest.mock import patch

import pandas as pd

from pfnrt_train.evaluation.comparison import model_method
from pfnrt_train.evaluation.datasets import gather
from pfnrt_train.evaluation.protocol import Method, compare

# For each step: a constant of pfnrt.fitting, and the value that switches the step off.
SWITCHES = {
    "trees": ("trees.growing.FEWEST_TREE_ROWS", inf),
    "additive": ("trees.additive.ADDITIVE_WORK", 0),
    "second-trees": ("trees.growing.SECOND_SET_WORK", 0),
    "slopes": ("features.target_encoding.MOST_CONTRASTS", 0),
    "related-rows": ("rows.related.FEWEST_ROWS", sys.maxsize),
    "network-trials": ("blending.NETWORK_PRICE", inf),  # a table of 750 rows then gets trees alone
}


def without(step: str, default: Method) -> Method:
    name, value = SWITCHES[step]

    def run(*arguments: Any) -> dict[str, float]:
        with patch(f"pfnrt.fitting.{name}", value):
            return default.run(*arguments)

    return replace(default, name=step, cache_key=f"{default.cache_key}-{step}", run=run)


def losses(results: pd.DataFrame, default: str) -> pd.DataFrame:
    """For each step, over the tables whose answers it changes."""
    means = results.groupby(["method", "table"], sort=False).mean()
    changes = means.drop(default).sub(means.loc[default], level="table")
    return (
        changes[changes.log_loss != 0]
        .groupby("method")
        .agg(
            tables=("auc", "size"),
            auc=("auc", "mean"),
            auc_error=("auc", "sem"),
            worst_auc=("auc", "min"),
            log_loss=("log_loss", "mean"),
            log_loss_error=("log_loss", "sem"),
            fit_cpu=("fit_cpu", "mean"),
        )
    )


def main(folder: str, only: str, splits: str, *steps: str) -> None:
    default = model_method("tandem")
    methods = [default, *(without(step, default) for step in steps or SWITCHES)]
    results = compare(methods, gather([folder], only), int(splits), threads=1)
    print(losses(results, default.name).round(5).to_string())


if __name__ == "__main__":
    main(*sys.argv[1:])
