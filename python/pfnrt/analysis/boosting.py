"""The boosting baseline: 100 trees of up to 31 leaves, by the library's own quickest call.

LightGBM answers one row several times as fast as XGBoost, so it is the fairer peer for speed. Only
XGBoost is sure to be installed.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pfnrt.analysis.subjects import Floats

ROUNDS, LEAVES, RATE, LEAF_ROWS = 100, 31, 0.1, 20
Predict = Callable[[NDArray[np.float32]], NDArray[Any]]  # one column for two classes, or a number


@dataclass(frozen=True)
class Boosting:
    table: NDArray[np.float32]
    targets: NDArray[Any]
    weights: Floats
    classes: int  # 0 for a regression
    categories: list[int]
    threads: int

    def by_lightgbm(self) -> Predict:
        import lightgbm

        objective = {0: "regression", 2: "binary"}.get(self.classes, "multiclass")
        settings = {"objective": objective, "num_class": self.classes if self.classes > 2 else 1}
        settings |= {"num_leaves": LEAVES, "learning_rate": RATE, "min_data_in_leaf": LEAF_ROWS}
        settings |= {"num_threads": self.threads, "force_col_wise": True, "verbose": -1}
        rows = lightgbm.Dataset(
            self.table, self.targets, weight=self.weights, categorical_feature=self.categories
        )
        booster = lightgbm.train(settings, rows, ROUNDS)

        def predict(table: NDArray[np.float32]) -> NDArray[Any]:
            threads = 1 if len(table) == 1 else self.threads  # waking others would cost more
            return np.asarray(booster.predict(table, num_threads=threads))

        return predict

    def by_xgboost(self) -> Predict:
        import xgboost

        objectives: dict[int, dict[str, Any]] = {
            0: {"objective": "reg:squarederror", "min_child_weight": LEAF_ROWS},
            2: {"objective": "binary:logistic"},
        }
        many_classes: dict[str, Any] = {"objective": "multi:softprob", "num_class": self.classes}
        settings = objectives.get(self.classes, many_classes)
        settings |= {"max_leaves": LEAVES, "max_depth": 0, "grow_policy": "lossguide"}
        settings |= {"eta": RATE, "nthread": self.threads}
        types = ["c" if j in self.categories else "q" for j in range(self.table.shape[1])]
        rows = xgboost.DMatrix(
            self.table, self.targets, weight=self.weights, feature_types=types, nthread=self.threads
        )
        booster = xgboost.train(settings, rows, ROUNDS)
        return lambda table: booster.inplace_predict(table, validate_features=False)


def library() -> str:
    try:
        import lightgbm  # noqa: F401
    except (ImportError, OSError):  # its wheel leaves OpenMP to the system
        return "XGBoost"
    return "LightGBM"
