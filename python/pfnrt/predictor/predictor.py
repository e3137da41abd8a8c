"""A fit that runs. Everything else that predicts is a client of this."""

import os
import sys
import warnings
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pfnrt import _runtime, engines
from pfnrt.models.finding import link_name, model_homes
from pfnrt.predictor import drift_reports
from pfnrt.predictor.info import describe
from pfnrt.predictor.notes import Notes, checked_metadata
from pfnrt.support.parameters import quantile_levels, row_sizes, thread_limit
from pfnrt.tables import matching
from pfnrt.tables.cells import CellError
from pfnrt.tables.frames import (
    Frame,
    as_record,
    frame_to_predict,
    from_named_rows,
    from_records,
    is_mapping,
    is_named_row,
    most_rows_as_objects,
)
from pfnrt.tables.reading import read_features, sources_of
from pfnrt.tables.schema import Schema
from pfnrt.tables.unseen import Sighting, UnseenLog

RUN_SETTINGS = ("n_threads", "device", "engine", "precision", "on_unseen", "on_drift")
# None asks for probabilities; a list for a mean, and those quantiles.
QuantileLevels = list[float] | None
Results = dict[str, NDArray[Any]]  # see predict_all
Records = tuple[dict[Any, Any], ...]


def open_fit(path: str | os.PathLike[str], n_threads: int | None = None) -> _runtime.Fit:
    threads = thread_limit(n_threads)
    try:
        return _runtime.Fit.load(path, threads, model_homes)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


class Predictor:
    """Opens the .pfn file at `path`, and predicts for any number of threads at once.

    `X` is a dict, a list of dicts, a frame or an array. Named columns match by name, in any order,
    and extra ones are ignored. A key that a record lacks is a missing value.

    Parameters
    ----------
    n_threads, device, engine, precision, on_unseen : These are as in `TabPFNClassifier`. For the
        last two, None keeps the fit's own setting, if the engine and device can run it.
    on_drift : With "warn", a column that has clearly drifted gives one warning. With "ignore" it
        gives none, but the rows are still counted.

    Attributes
    ----------
    classes : These are the labels, in the order of the probabilities. A regression has none.
    columns : These are the names of the training table's columns.
    unseen : For each column, this counts the cells that were none of its categories.
    """

    def __init__(
        self,
        path: str | os.PathLike[str] | _runtime.Fit,
        n_threads: int | None = None,
        *,
        device: str = "auto",
        engine: str = "auto",
        precision: str | None = None,
        on_unseen: str | None = None,
        on_drift: str = "warn",
    ) -> None:
        if on_drift not in ("warn", "ignore"):
            raise ValueError(f"on_drift must be warn or ignore, not {on_drift!r}")
        self.stored = path if isinstance(path, _runtime.Fit) else open_fit(path, n_threads)
        self.notes = Notes.of(self.stored)
        precision = precision or _saved_precision(self.notes, engine, device)
        on_unseen = on_unseen or self.notes.parameters.get("on_unseen", "warn")
        placements = engines.candidates(engine, device, precision)
        self.is_regression = self.stored.task.is_regression
        self.labels = self.notes.classes(self.stored.task.classes)
        self.decision = self.stored.decision
        self._has_drifted = False
        self._names = tuple(map(sys.intern, self.stored.schema.names))
        self._used = self.stored.schema.used
        self.unseen_log = UnseenLog(self._names, on_unseen)
        self._threads = thread_limit(n_threads)
        self._native, self.placement = engines.start(self.stored, placements, self._threads)
        values = (n_threads, device, engine, precision, on_unseen, on_drift)
        self._settings: dict[str, Any] = dict(zip(RUN_SETTINGS, values, strict=True))

        # A service sees the same few sets of names again and again.
        check = lru_cache(256)(partial(matching.check_record_keys, self._names, self._used))
        self._check_record: Callable[[Any], None] = lambda record: check(tuple(record))
        self._find_columns = lru_cache(16)(partial(matching.find_columns, self._names, self._used))
        self._in_order = {j: j for j in self._used}
        self._keys_are_text = self.notes.names == "text" and len({*self._names}) == len(self._names)

    @property
    def classes(self) -> list[Any]:
        return list(self.labels.tolist())

    @property
    def columns(self) -> list[str]:
        return list(self._names)

    @property
    def unseen(self) -> dict[str, int]:
        return dict(self.unseen_log.counts)

    @property
    def info(self) -> dict[str, Any]:
        """A dict that describes the fit, ready for JSON. What an older file lacks is None."""
        base = self._reasons.base if _runtime.Reasons.can_explain(self.stored) else None
        return describe(self.stored, base)

    def drift(self, reset: bool = False) -> dict[str, drift_reports.Figures]:
        """Returns how the rows served so far differ from the training rows.

        The dict has each column, and "(answers)". With `reset`, the counting then starts anew.
        """
        found = drift_reports.by_name(self.drifts(), self._names, self.stored.task.classes)
        if reset:
            self._native.reset_drift()
            self._has_drifted = False
        return found

    def predict_proba(self, X: Any) -> NDArray[np.float32]:
        """Returns each row's class probabilities, in the order of `classes`."""
        return self._answer(X, None)

    def predict(self, X: Any, *, exposure: Any = None) -> NDArray[Any]:
        """Returns each row's label, which follows any threshold, or a regression's mean.

        A fit with exposures gives a rate, unless you give the rows' own as `exposure`.
        """
        if exposure is not None:
            return self.exposed_answers(X, [], exposure)[:, 0]
        if self.is_regression:
            return self._answer(X, [])[:, 0]
        return self.labels[self.decision.choose(self._answer(X, None))]

    def predict_quantiles(
        self, X: Any, quantiles: float | Iterable[float], *, exposure: Any = None
    ) -> NDArray[np.float64]:
        """Returns a column for each of a regression's `quantiles`. `exposure` is as in predict."""
        if exposure is not None:
            return self.exposed_answers(X, quantile_levels(quantiles), exposure)[:, 1:]
        return self._answer(X, quantile_levels(quantiles))[:, 1:]

    def reasons(self, X: Any) -> NDArray[np.float64]:
        """Returns what each of `columns` adds to each row's answer. It needs a compiled model.

        The answer is the prediction, or the probability of `info["positive"]`. A row's reasons add
        up to it, less `info["reasons_base"]`. These rows do not count towards drift.
        """
        return self._reasons.explain(self.features(X), self._threads)

    def predict_all(
        self, X: Any, *, quantiles: float | Iterable[float] | None = None, reasons: bool = False
    ) -> Results:
        """Returns a dict of arrays from one pass, which counts once towards drift.

        It has "predictions", and a classifier's "probabilities". If you give `quantiles` or
        `reasons`, it also has those, as `predict_quantiles` and `reasons` would return them.
        """
        levels = [] if quantiles is None else quantile_levels(quantiles)
        return self.results_for(self.features(X), levels, reasons)

    def save(
        self,
        path: str | os.PathLike[str],
        *,
        metadata: Mapping[str, Any] | None = None,
        weights: str = "included",
    ) -> None:
        """Writes a .pfn file to `path`, in this precision. `metadata` replaces any that it has.

        With `weights="linked"`, the file holds the model's name and hash instead of its weights.
        """
        if weights not in ("included", "linked"):
            raise ValueError(f"weights must be 'included' or 'linked', not {weights!r}")
        link = None
        if weights == "linked" and self.stored.context:
            link = link_name(self.stored.context.model, self.notes.parameters.get("model"))
        changes: dict[str, Any] = {}
        if metadata is not None:
            changes["metadata"] = checked_metadata(metadata)
        if self._settings["precision"] not in ("auto", self.notes.parameters.get("precision")):
            placement = {name: self._settings[name] for name in ("device", "engine", "precision")}
            changes["parameters"] = self.notes.parameters | placement
        (self.noted(**changes) if changes else self)._native.save(path, link)

    # The rest is for pfnrt's own clients, which work on features: see Schema.

    @cached_property
    def schema(self) -> Schema:
        schema, reasons = Schema.of(self.stored.schema), self.notes.left_out
        columns = [replace(c, reason=reasons.get(c.name, "")) for c in schema.columns]
        return replace(schema, columns=columns)

    @cached_property
    def _few_rows(self) -> int:
        return most_rows_as_objects(self.schema)

    @cached_property
    def _reasons(self) -> _runtime.Reasons:
        return _runtime.Reasons(self.stored)

    def _twin(self, native: _runtime.Predictor) -> Self:
        """It shares the running engine, and counts unseen categories and drift from zero."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), _native=native, stored=native.fit, _has_drifted=False)
        twin.notes, twin.decision = Notes.of(twin.stored), twin.stored.decision
        twin.unseen_log = UnseenLog(self._names, self.unseen_log.policy)
        return twin

    def with_own_log(self) -> Self:
        return self._twin(self._native.with_fit(self.stored))

    def noted(self, decision: _runtime.Decision | None = None, **changes: Any) -> Self:
        """A twin with other `Notes`, and perhaps another decision."""
        notes = replace(self.notes, **changes).to_json()
        return self._twin(
            self._native.with_fit(self.stored.replace(decision=decision, notes=notes))
        )

    def summarised(
        self, features: NDArray[Any], groups: int | None = None, weights: Any = None
    ) -> Self:
        """A twin that measures drift from these rows, which come from so many `groups`."""
        return self._twin(self._native.summarised(features, groups, weights))

    def drifts(self, with_recent: bool = True) -> list[_runtime.Drift]:
        return self._native.drift(with_recent)

    def drift_counts(self) -> Any:
        """Nested lists of numbers for `drift_of`, in any process that has the same fit."""
        return self._native.counts()

    def drift_of(self, counts: Iterable[Any]) -> dict[str, drift_reports.Figures]:
        """As `drift`, for several predictors' rows. The recent rows are the last one's."""
        twin = self.with_own_log()
        for each in counts:
            twin._native.add_counts(*each)
        return twin.drift()

    def frame(self, X: Any) -> Frame:
        """X with the fit's columns, in their order. Those not in use hold gaps."""
        if (records := self._as_records(X)) is not None:
            for record in records:
                self._check_record(record)
            return from_records(records, self._names)
        frame = self._as_frame(X)
        return frame.arrange(self._names, self._places_in(frame))

    def features(self, X: Any) -> NDArray[np.float64]:
        """(rows, the schema's width)"""
        frame = self.frame(X)
        features, unseen = read_features(self.schema, frame)
        try:
            self.unseen_log.report(unseen)
        except CellError as error:
            raise frame.refusal(error) from None
        return features

    def read(self, X: Any) -> tuple[NDArray[np.float64], list[Sighting] | None]:
        """The features, and any unseen categories, which are left to the caller to report."""
        if (records := self._as_records(X)) is not None:
            return self._native.read_records(records, self._names, self._check_record)
        return read_features(self.schema, self.frame(X))

    def results_for(self, features: NDArray[Any], levels: list[float], reasons: bool) -> Results:
        """As `predict_all`. The rows count towards drift only once all of it has succeeded."""
        results = {"reasons": self._reasons.explain(features, self._threads)} if reasons else {}
        answers = self.answers_for(features, levels or None)
        if self.is_regression:
            results["predictions"] = answers[:, 0]
        else:
            results["predictions"] = self.labels[self.decision.choose(answers)]
            results["probabilities"] = answers
        if levels:
            results["quantiles"] = answers[:, 1:]
        alarms = self._native.count(features, answers)
        if alarms and self._settings["on_drift"] == "warn":
            self._warn_of_drift(alarms)
        return results

    def answers(self, X: Any, levels: QuantileLevels = None) -> NDArray[Any]:
        """Probabilities; or for a regression the mean, and then the quantiles at `levels`.

        Its callers score a table piece by piece, so it does not warn of drift.
        """
        return self._answer(X, levels or [] if self.is_regression else levels, warns=False)

    def exposed_answers(self, X: Any, levels: list[float], exposure: Any) -> NDArray[np.float64]:
        """As `answers`, for each row's exposure."""
        if not self.stored.task.exposure[0]:
            raise ValueError("This model was fitted without an exposure, so it takes none")
        rates = self._answer(X, levels)
        exposures = row_sizes("exposure", exposure, len(rates))
        return self.stored.task.for_exposures(rates, exposures, levels)

    def answers_for(self, features: NDArray[Any], levels: QuantileLevels = None) -> NDArray[Any]:
        """As `answers`."""
        return self._native.on_features(features, levels or [] if self.is_regression else levels)

    def vectors_for(self, features: NDArray[Any]) -> NDArray[np.float32]:
        """(rows, the network's width): each row's last vector, in the first member."""
        return self._native.embed(features)

    def scores_for(self, features: NDArray[Any]) -> NDArray[np.float32]:
        """Logits; or the standardised mean, and the quantiles at the task's `quantile_levels`."""
        return self._native.scores(features)

    def member_scores_for(self, features: NDArray[Any]) -> NDArray[np.float32]:
        """(members, rows, scores), of TabPFN-3.5."""
        return self._native.member_scores(features)

    def _answer(self, X: Any, levels: QuantileLevels, warns: bool = True) -> NDArray[Any]:
        frame = None
        try:
            if type(X) is dict and self._keys_are_text:
                found = self._native.on_records((X,), self._names, self._check_record, levels)
            elif type(X) is np.ndarray and X.ndim == 2 and X.dtype.kind == "f":
                found = self._native.on_numbers(X, levels)
            elif (records := self._as_records(X)) is not None:
                found = self._native.on_records(records, self._names, self._check_record, levels)
            else:
                frame = self._as_frame(X)
                sources = sources_of(frame, self._places_in(frame), len(self._names))
                found = self._native.on_sources(sources, frame.shape[0], frame.notations, levels)
            answers, unseen, alarms = found
            if unseen:
                self.unseen_log.report(unseen)
        except CellError as error:
            raise (frame.refusal(error) if frame else error) from None
        if alarms and warns and self._settings["on_drift"] == "warn":
            self._warn_of_drift(alarms)
        return answers

    def _warn_of_drift(self, alarms: list[_runtime.Drift]) -> None:
        """The answers come last, and need no warning once a column has explained them."""
        for alarm in alarms:
            if alarm.column is not None or not self._has_drifted:
                self._has_drifted = True
                message = drift_reports.sentence(alarm, self._names, self.stored.task.classes)
                warnings.warn(f"{message}. drift() has the figures", stacklevel=4)

    def _as_records(self, X: Any) -> Records | None:
        """None for a table, and for rows with fields."""
        if self._keys_are_text and (record := as_record(X, self._names)):
            return (record,)
        X = X if isinstance(X, list | tuple) else [X]
        if X and not is_mapping(X[0]):
            return None
        if len({*self._names}) < len(self._names):
            raise ValueError("Some of the fit's columns share a name, so it takes no records")
        if self._keys_are_text:
            return tuple(record if type(record) is dict else _as_dict(record) for record in X)
        return tuple({str(key): cell for key, cell in _as_dict(r).items()} for r in X)

    def _as_frame(self, X: Any) -> Frame:
        rows = [X] if is_named_row(X) else X
        if isinstance(rows, list | tuple) and is_named_row(rows[0]):
            return from_named_rows(rows, self._names if self.notes.names else ())
        if isinstance(X, list | tuple) and np.ndim(X[0]) == 0 and len(X) == len(self._names):
            X = [X]  # one row
        elif isinstance(X, np.ndarray) and X.shape == (len(self._names),) and not X.dtype.names:
            X = X[None]
        return frame_to_predict(X, self._few_rows)

    def _places_in(self, frame: Frame) -> dict[int, int]:
        width = len(self._names)
        if frame.names is not None and self.notes.names:
            return self._find_columns(tuple(frame.names))
        if frame.shape[1] != width:
            raise ValueError(f"The table has {frame.shape[1]} columns, but the fit had {width}")
        return self._in_order

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(type(self), **self._settings), (self.stored,)


def _saved_precision(notes: Notes, engine: str, device: str) -> str:
    saved = str(notes.parameters.get("precision", "auto"))
    try:
        engines.candidates(engine, device, saved)
    except ValueError:
        return "auto"
    return saved


def placed(saved: Mapping[str, Any], asked: Mapping[str, Any]) -> tuple[dict[str, Any], bool]:
    """The settings that a stored fit runs with, and whether it may fall back to the CPU."""
    asked = {name: value for name, value in asked.items() if value is not None}
    by_name = "device" in asked or "engine" in asked  # that must run, so saved settings give way
    reset = dict.fromkeys(("device", "engine", "precision"), "auto") if by_name else {}
    return {**saved, **reset, **asked}, not by_name


def start(fit: _runtime.Fit, settings: Mapping[str, Any], may_fall_back: bool) -> Predictor:
    """A stored fit must open on a machine that lacks the engine or device it was made with."""
    chosen = {name: settings[name] for name in RUN_SETTINGS if name in settings}
    try:
        return Predictor(fit, **chosen)
    except engines.UnavailableError as error:
        if not may_fall_back:
            raise
        warnings.warn(f"Running on the CPU instead: {error}", stacklevel=4)
        chosen.update(device="cpu", engine="native", precision="auto")
        return Predictor(fit, **chosen)


def open_as_saved(path: str | os.PathLike[str], **asked: Any) -> Predictor:
    fit = open_fit(path, asked.get("n_threads"))
    settings, may_fall_back = placed(Notes.of(fit).parameters, asked)
    return start(fit, settings | {"precision": asked.get("precision")}, may_fall_back)


def _as_dict(record: Any) -> dict[Hashable, Any]:
    if not hasattr(record, "items"):
        raise ValueError(f"Among the records is a {type(record).__name__}, which is not a dict")
    return dict(record.items())
