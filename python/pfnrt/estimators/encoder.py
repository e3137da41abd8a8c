"""The first step of every pipeline: any table in, numbers out."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from pfnrt.estimators.layout import Layout, naming_of
from pfnrt.tables.frames import Frame, as_frame
from pfnrt.tables.inference import infer_schema
from pfnrt.tables.reading import read_features, training_features
from pfnrt.tables.schema import Kind

MOST_LEVELS = 40  # of one column that get an indicator
MOST_INDICATORS = 1000  # in all, unless the columns alone are more
LARGEST = 1e30  # trees work in float32


class TableEncoder(TransformerMixin, BaseEstimator):
    """Reads the tables that `TabPFNClassifier` reads.

    With `dense`, categories and gaps become indicators, and gaps take their column's mean.
    Without it, categories become codes and gaps stay NaN.
    """

    def __init__(self, categorical_features: Any = None, dense: bool = True) -> None:
        self.categorical_features = categorical_features
        self.dense = dense

    def fit(self, X: Any, y: Any = None) -> Self:
        self.fit_codes(X)
        return self

    def transform(self, X: Any) -> NDArray[np.float64]:
        codes = self.codes(X)
        return self.expand(codes) if self.dense else codes

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        check_is_fitted(self)
        columns = self.layout_.schema.columns
        if not self.dense:
            return np.array([column.name for column in columns], object)
        names = [columns[j].name for j in self.numbers_]
        names += [f"{names[place]} is missing" for place in self.gapped_]
        for j, levels in zip(self.categories_, self.levels_, strict=True):
            name, categories = columns[j].name, columns[j].categories
            names += [
                f"{name} is missing" if level < 0 else f"{name} = {categories[int(level)]}"
                for level in levels
            ]
        return np.array(names, object)

    def fit_codes(self, X: Any, rows: NDArray[np.intp] | None = None) -> NDArray[np.float64]:
        """Fits on X, or on a sample of its `rows`, and returns their codes."""
        frame = as_frame(X)
        sample = frame if rows is None else frame.take(rows)
        schema = infer_schema(sample, self.categorical_features, whole=frame)
        self.layout_ = Layout(schema, naming_of(frame))
        self.layout_.publish(self)
        codes = self._own_slots(training_features(schema, sample))
        kinds = np.array([column.kind for column in schema.columns])
        self.categories_ = np.flatnonzero(kinds == Kind.CATEGORY)
        self.numbers_ = np.flatnonzero(kinds != Kind.CATEGORY)

        numbers = codes[:, self.numbers_]
        known = np.abs(numbers) < LARGEST
        self.means_ = numbers.sum(0, where=known) / np.maximum(known.sum(0), 1)
        self.lowest_ = np.minimum(numbers.min(0, where=known, initial=LARGEST), self.means_)
        self.highest_ = np.maximum(numbers.max(0, where=known, initial=-LARGEST), self.means_)
        self.gapped_ = np.flatnonzero(np.isnan(numbers).any(0))

        most = np.clip(MOST_INDICATORS // max(len(self.categories_), 1), 1, MOST_LEVELS)
        self.levels_ = []
        for j in self.categories_:
            levels, counts = np.unique(np.nan_to_num(codes[:, j], nan=-1), return_counts=True)
            common = levels[np.argsort(-counts, kind="stable")]
            self.levels_.append(common[: 1 if len(levels) == 2 else most])
        return codes

    def codes(self, X: Any) -> NDArray[np.float64]:
        check_is_fitted(self)
        return self.read(self.layout_.checked(self, X))

    def read(self, frame: Frame) -> NDArray[np.float64]:
        """The codes of a frame whose columns have been checked. Unseen categories are gaps."""
        return self._own_slots(read_features(self.layout_.schema, frame)[0])

    def _own_slots(self, features: NDArray[np.float64]) -> NDArray[np.float64]:
        """One for each column. Those not in use are zero, which no library takes for a gap."""
        schema = self.layout_.schema
        codes = features[:, : len(schema.columns)]
        codes[:, np.delete(np.arange(len(schema.columns)), schema.used)] = 0
        return codes

    def expand(self, codes: NDArray[np.float64]) -> NDArray[np.float64]:
        """Values past the training range, such as infinity, stop ten ranges beyond it."""
        numbers = codes[:, self.numbers_]
        gaps, margin = np.isnan(numbers), 10 * (self.highest_ - self.lowest_)
        bounded = np.clip(numbers, self.lowest_ - margin, self.highest_ + margin)
        indicators = [
            np.nan_to_num(codes[:, [j]], nan=-1) == levels
            for j, levels in zip(self.categories_, self.levels_, strict=True)
        ]
        return np.hstack([np.where(gaps, self.means_, bounded), gaps[:, self.gapped_], *indicators])
