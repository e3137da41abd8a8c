"""pfnrt's estimators, made to read a table and to draw members as another package does."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import narwhals as nw

from pfnrt import _runtime
from pfnrt.estimators.base import TabPFNEstimator
from pfnrt.estimators.classifier import TabPFNClassifier
from pfnrt.estimators.regressor import TabPFNRegressor
from pfnrt.estimators.training import training_frame
from pfnrt.tables.cells import category_name
from pfnrt.tables.schema import Column, Kind, Schema

if TYPE_CHECKING:
    from pfnrt.fitting import Request


def category_column(name: str, source: _runtime.Source) -> Column:
    """Sorted by value, so that the text "10" comes before "9". A blank is a gap."""
    cells: list[Any] = [cell for cell in source.factorise()[0] if cell is not None]
    cells.sort(key=lambda cell: (isinstance(cell, str), isinstance(cell, tuple), cell))
    if categories := list(dict.fromkeys(filter(None, map(category_name, cells)))):
        return Column(name, Kind.CATEGORY, categories)
    return Column(name, Kind.IGNORED, reason="it has no values")


def schema_by_types(X: Any) -> Schema:
    """Only a column's type decides its kind, and none is left out."""
    frame, table = training_frame(X), nw.from_native(X, eager_only=True, pass_through=True)
    is_frame = isinstance(table, nw.DataFrame)
    types = table.schema.dtypes() if is_frame else [nw.Float64()] * frame.shape[1]
    columns = []
    for j, name in enumerate(map(str, frame.names or range(frame.shape[1]))):
        if types[j] in (nw.Date, nw.Datetime):
            columns.append(Column(name, Kind.DATE))
        elif types[j].is_numeric() or types[j].is_temporal():
            columns.append(Column(name, Kind.NUMBER))
        else:
            columns.append(category_column(name, frame.column(j)))
    return Schema(columns)


class LikeTabICL(TabPFNEstimator):
    _chosen: dict[str, Any] | None = None  # parts of the request, during `fit_as`

    def fit_as(self, X: Any, y: Any, **chosen: Any) -> Self:
        self._chosen = chosen
        try:
            return self.fit(X, y)
        finally:
            del self._chosen

    def _request(self, *arguments: Any, **keywords: Any) -> "Request":
        return replace(super()._request(*arguments, **keywords), **self._chosen or {})


class Classifier(LikeTabICL, TabPFNClassifier):
    pass


class Regressor(LikeTabICL, TabPFNRegressor):
    pass
