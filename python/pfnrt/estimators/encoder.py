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
from pfnrt.tables.unseen import Sighting

MOST_LEVELS = 40  # of one column that get an indicator
MOST_INDICATORS = 1000  # in all, unless the columns alone are more
LARGEST = 1e30  # trees work in float32


class TableEncoder(TransformerMixin, BaseEstimator):
    """Reads the tables that `TabPFNClassifier` reads.

    A date also gives its hour, weekday and season. With `dense`, categories and gaps become
    indicators, gaps take their column's mean, and free text is its number of words. Without it,
    categories become codes, gaps stay NaN, and free text stays text, for the PFN to read.
    """

    def __init__(self, categorical_features: Any = None, dense: bool = True) -> None:
        self.categorical_features = categorical_features
        self.dense = dense

    def fit(self, X: Any, y: Any = None) -> Self:
        self.fit_codes(X)
        return self

    def transform(self, X: Any) -> NDArray[Any]:
        check_is_fitted(self)
        frame = self.layout_.checked(self, X)
        codes, _ = self.read(frame)
        return self.expand(codes) if self.dense else self.with_text(codes, frame)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        check_is_fitted(self)
        schema = self.layout_.schema
        columns = schema.columns
        derived = [f"{columns[s.column].name}: {s.kind.name.lower()}" for s in schema.derived]
        slots = schema.names + derived
        if not self.dense:
            return np.array(slots, object)
        names = [slots[j] for j in self.numbers_]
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
        schema = infer_schema(sample, self.categorical_features, reads_words=True, whole=frame)
        schema = schema.with_date_parts()
        self.layout_ = Layout(schema, naming_of(frame))
        self.layout_.publish(self)
        codes = self._zero_unused(training_features(schema, sample))
        self.categories_ = np.flatnonzero(schema.level_counts > 0)
        self.numbers_ = np.flatnonzero(schema.level_counts == 0)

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

    def read(self, frame: Frame) -> tuple[NDArray[np.float64], list[Sighting]]:
        """The codes of a frame whose columns have been checked, and the unseen categories."""
        features, unseen = read_features(self.layout_.schema, frame)
        return self._zero_unused(features), unseen

    def with_text(self, codes: NDArray[np.float64], frame: Frame) -> NDArray[Any]:
        """The codes, with the frame's free text back in its columns."""
        texts = [j for j, c in enumerate(self.layout_.schema.columns) if c.kind == Kind.TEXT]
        table = codes.astype(object) if texts else codes
        for j in texts:
            cells, places = frame.column(j).factorise()
            table[:, j] = np.array([None if c is None else str(c) for c in cells], object)[places]
        return table

    def _zero_unused(self, features: NDArray[np.float64]) -> NDArray[np.float64]:
        """No library takes a zero for a gap."""
        schema = self.layout_.schema
        features[:, ~np.isin(schema.owners, schema.used)] = 0
        return features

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
