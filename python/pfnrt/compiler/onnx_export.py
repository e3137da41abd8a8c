"""A compiled fit as one ONNX graph, from raw columns to answers."""

import json

import numpy as np
from numpy.typing import NDArray
from onnx import ModelProto, TensorProto, helper

from pfnrt import _runtime
from pfnrt.compiler.onnx_columns import ColumnReading
from pfnrt.compiler.onnx_graph import Graph
from pfnrt.tables.schema import Schema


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


def _prediction(graph: Graph, scores: str, task: _runtime.Task) -> str:
    mean = graph.cast(graph("Gather", scores, 0, axis=1), np.float64)
    unbounded = graph("Add", graph("Mul", mean, task.scale), task.centre)
    return graph("Clip", unbounded, task.lowest, task.highest)


def export(fit: _runtime.Fit) -> tuple[ModelProto, list[str]]:
    """The graph, and what to tell the user about inputs that are not simply their column."""
    schema, task, student = Schema.of(fit.schema), fit.task, fit.part
    if not schema.used:
        raise ValueError("This fit reads no column, so an ONNX file would have no input")
    if not isinstance(student, _runtime.Student):
        raise ValueError("Only a compiled fit can be written as one ONNX file: see pfnrt.compile")
    if task.is_regression:
        output = helper.make_tensor_value_info("prediction", TensorProto.DOUBLE, ["rows"])
    else:
        shape: list[str | int] = ["rows", task.width]
        output = helper.make_tensor_value_info("probabilities", TensorProto.FLOAT, shape)
    names = _input_names(schema, output.name)
    graph = Graph(reserved=set(names.values()))

    readings = {j: ColumnReading(graph, schema.columns[j], name) for j, name in names.items()}
    slots = {j: reading.own for j, reading in readings.items()}
    read = {lookup.slot for lookup in student.lookups()}
    for j, slot in enumerate(schema.derived, start=len(schema.columns)):
        if j in read:
            slots[j] = readings[slot.column].derived(slot)
    scores = _scores(graph, student, slots)
    result = _prediction(graph, scores, task) if task.is_regression else graph("Softmax", scores)

    cautions = [
        f"The ONNX input {name!r}, for the column {schema.columns[j].name!r}, must hold "
        f"{readings[j].holds}"
        for j, name in names.items()
        if readings[j].needs_converting or name != schema.columns[j].name
    ]
    metadata = {} if task.is_regression else {"classes": json.dumps(task.classes)}
    return graph.model(result, output, metadata), cautions
