"""A compiled fit as one ONNX graph, from raw columns to answers."""

import json
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray
from onnx import ModelProto

from pfnrt import _runtime
from pfnrt.compiler.onnx.columns import ColumnReading
from pfnrt.compiler.onnx.graph import Graph
from pfnrt.predictor.info import licence
from pfnrt.predictor.notes import Notes
from pfnrt.tables.schema import Schema

LARGEST_EXPONENT = 200.0  # as in task.cpp
LABEL_TYPES: dict[str, type] = {"b": np.bool_, "i": np.int64, "u": np.uint64, "f": np.float64}


def _input_names(schema: Schema, output: str) -> dict[int, str]:
    """A name that is empty or taken gets underscores."""
    names: dict[int, str] = {}
    for j in schema.used:
        name = schema.columns[j].name
        while name in ("", output) or name in names.values():
            name += "_"
        names[j] = name
    return names


def _embed(graph: Graph, value: str, lookup: _runtime.Lookup, rows: NDArray[np.float32]) -> str:
    """(rows, 1) -> (rows, width). `rows` are the lookup's own of the student's table."""
    if not lookup.knots:
        chosen = graph("Gather", [*lookup.level_rows, 0], graph("Squeeze", value, [1]))
        return graph("Gather", rows, chosen)
    # The first knot's row, plus as much of each later step as the value has climbed.
    knots = np.array(lookup.knots)
    climbed = graph("Div", graph("Sub", value, knots[:-1]), np.diff(knots))
    shares = graph("Clip", graph.cast(climbed, np.float32), np.float32(0), np.float32(1))
    embedded = graph("Gemm", shares, np.diff(rows[1:], axis=0), rows[1])
    return graph("Where", graph("IsNaN", value), rows[0], embedded)


def _scores(graph: Graph, student: _runtime.Student, slots: dict[int, str]) -> str:
    (table, bias), *layers = student.matrices()
    terms, first = [], 0
    for lookup in student.lookups():
        terms.append(_embed(graph, slots[lookup.slot], lookup, table[first : first + lookup.rows]))
        first += lookup.rows
    values = graph("Sum", *terms, bias)
    for weights, bias in layers:
        values = graph("Gemm", graph("Relu", values), weights, bias, transB=1)
    return values


def _in_target_units(graph: Graph, scores: str, task: _runtime.Task, unit: float) -> str:
    value = graph("Add", graph("Mul", graph.cast(scores, np.float64), task.scale), task.centre)
    if unit:  # ONNX Runtime has no Sinh for doubles
        growth = graph("Exp", graph("Clip", value, -LARGEST_EXPONENT, LARGEST_EXPONENT))
        value = graph("Mul", graph("Sub", growth, graph("Div", 1.0, growth)), unit / 2)
    return graph("Clip", value, task.lowest, task.highest)


def _regress(graph: Graph, scores: str, task: _runtime.Task) -> dict[str, str]:
    """Adds the outputs, and returns their metadata."""
    usual = task.exposure[0]
    meaning = "for one unit of exposure" if usual else "in the target's unit"
    mean = _in_target_units(graph, graph("Gather", scores, 0, axis=1), task, task.mean_unit)
    graph.output("prediction", mean, np.float64, None, f"The mean, {meaning}")
    if not task.has_quantiles:
        return {}
    levels = _runtime.quantile_levels
    unsorted = graph("Slice", scores, [1], [task.width], [1])
    ordered, _ = graph.several("TopK", 2, unsorted, [len(levels)], largest=0)
    quantiles = _in_target_units(graph, ordered, task, task.quantile_unit)
    meaning += f", of a row whose exposure is {usual:g}" if usual else ""
    graph.output("quantiles", quantiles, np.float64, len(levels), f"At {levels}, {meaning}")
    return {"quantile_levels": json.dumps(levels)}


def _chosen_class(graph: Graph, probabilities: str, decision: _runtime.Decision, count: int) -> str:
    if decision.threshold is None:
        return graph("ArgMax", probabilities, axis=1, keepdims=0)
    others = graph("Where", np.arange(count) == decision.positive, np.float32(-1), probabilities)
    chance = graph("Gather", probabilities, decision.positive, axis=1)
    is_positive = graph("GreaterOrEqual", chance, np.float32(decision.threshold))
    return graph(
        "Where", is_positive, decision.positive, graph("ArgMax", others, axis=1, keepdims=0)
    )


def _classify(graph: Graph, scores: str, fit: _runtime.Fit) -> dict[str, str]:
    """Adds the outputs, and returns their metadata."""
    classes, decision, probabilities = fit.task.classes, fit.decision, graph("Softmax", scores)
    graph.output("probabilities", probabilities, np.float32, len(classes), "One for each class")
    labels = Notes.of(fit).classes(classes)
    element = LABEL_TYPES.get(labels.dtype.kind, object)
    table = np.array(classes, object) if element is object else labels.astype(element)
    label = graph("Gather", table, _chosen_class(graph, probabilities, decision, len(classes)))
    graph.output("label", label, element, None, "The class that pfnrt's predict gives")
    metadata = {"classes": json.dumps(classes)}
    if decision.threshold is not None:
        metadata |= {"threshold": str(decision.threshold), "positive": classes[decision.positive]}
    return metadata


def _count_unseen(graph: Graph, readings: Iterable[ColumnReading]) -> None:
    if flags := [reading.is_unseen for reading in readings if reading.is_unseen]:
        count = graph(
            "ReduceSum", graph.cast(graph("Concat", *flags, axis=1), np.int64), [1], keepdims=0
        )
        meaning = "How many of the row's cells matched no category, and so counted as gaps"
        graph.output("unseen", count, np.int64, None, meaning)


def export(fit: _runtime.Fit) -> tuple[ModelProto, list[str]]:
    """The graph, and what to tell the user about inputs that are not simply their column."""
    schema, task, student = Schema.of(fit.schema), fit.task, fit.part
    if not schema.used:
        raise ValueError("This fit reads no column, so an ONNX file would have no input")
    if not isinstance(student, _runtime.Student):
        raise ValueError("Only a compiled fit can be written as one ONNX file: see pfnrt.compile")
    names = _input_names(schema, "prediction" if task.is_regression else "probabilities")
    graph = Graph(reserved=set(names.values()))

    readings = {
        j: ColumnReading(graph, schema.columns[j], name, fit.background[:, j])
        for j, name in names.items()
    }
    slots = {j: reading.own for j, reading in readings.items()}
    read = {lookup.slot for lookup in student.lookups()}
    for j, slot in enumerate(schema.derived, start=len(schema.columns)):
        if j in read:
            slots[j] = readings[slot.column].derived(slot)
    scores = _scores(graph, student, slots)
    metadata = (
        _regress(graph, scores, task) if task.is_regression else _classify(graph, scores, fit)
    )
    _count_unseen(graph, readings.values())

    cautions = [
        f"The ONNX input {name!r}, for the column {schema.columns[j].name!r}, must hold "
        f"{readings[j].holds}"
        for j, name in names.items()
        if readings[j].needs_converting or name != schema.columns[j].name
    ]
    if any(schema.columns[j].decimal_mark for j in names):
        cautions.append(
            "The training table had numbers as text, but their ONNX inputs must hold float64: "
            "first parse any cell such as 12% or 1.234,5. Each input's description gives its unit"
        )
    return graph.model(metadata | {"licence": licence(fit, Notes.of(fit))}), cautions
