"""Runs context.onnx and query.onnx, on ONNX Runtime's CPU or CUDA provider."""

import math
import os
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import redirect_stdout
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pfnrt import _runtime
from pfnrt.engines import UnavailableError
from pfnrt.support.extras import require_extra

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read once, when the library loads
import onnxruntime

# By kind of device, and over all members: how many training rows one query attends to, how many go
# through the context graph at once, and how many attention scores a query may hold. The context
# graph's peak is about three times its outputs, and on a CPU the scores should stay in cache.
GROUP_ROWS = {"cpu": 1 << 12, "cuda": 1 << 16}
CONTEXT_ROWS = {"cpu": 1 << 10, "cuda": 1 << 16}
QUERY_SCORES = {"cpu": 1 << 21, "cuda": 1 << 27}
TILE_CELLS = {"cpu": 1 << 12, "cuda": 1 << 18}  # for graphs that work in tiles
# CUDA's limit on a grid's second axis, where RotaryEmbedding puts a tile's rows of all members.
MOST_TILE_ROWS = (1 << 16) - 1
SMALLEST_CHUNK = 32
REPORT_SECONDS = 0.25
Floats = NDArray[np.float32]


@lru_cache(maxsize=2)
def _graphs(model: _runtime.Model) -> list[bytes]:
    """The context's and the query's. They are traced now if the model came without them."""
    if model.context_graph() and model.query_graph():
        return [bytes(model.context_graph()), bytes(model.query_graph())]
    require_extra("export", "Tracing this model's ONNX graphs")
    from pfnrt_export.tracing import trace_graphs

    return list(trace_graphs(model).values())


def _session(
    model: _runtime.Model, graph: bytes, provider: Any, threads: int, keeps_memory: bool
) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4  # errors also arrive as exceptions
    options.enable_mem_pattern = False  # shapes change from call to call
    options.enable_cpu_mem_arena = keeps_memory
    options.add_session_config_entry("session.force_spinning_stop", "1")
    # Weights are read in place, so the model must outlive the session.
    options.add_session_config_entry("session.use_external_initializer_file_buffers_directly", "1")
    weights = model.weights_file()
    options.add_external_initializers_from_files_in_memory(
        ["weights.bin"], [weights], [len(weights)]
    )
    try:
        return onnxruntime.InferenceSession(graph, options, [provider], enable_fallback=0)
    except Exception as error:  # its exceptions share no other base
        raise ValueError(f"ONNX Runtime cannot load the model's graphs: {error}") from error


def _context_options(kind: str, index: int) -> Any:
    """CUDA's arena cannot be turned off, so it gives back its free memory after each run."""
    options = onnxruntime.RunOptions()
    if kind == "cuda":
        options.add_run_config_entry("memory.enable_memory_arena_shrinkage", f"gpu:{index}")
    return options


def _run_interruptibly(
    session: Any, binding: Any, options: Any, report: Callable[[], None]
) -> None:
    """A long context takes minutes in one run, and only a thread that waits can see Ctrl-C."""
    with ThreadPoolExecutor(1) as pool:
        run = pool.submit(session.run_with_iobinding, binding, options)
        try:
            while wait([run], REPORT_SECONDS).not_done:
                report()
            run.result()
        finally:
            options.terminate = True


def _cell_count(sizes: dict[str, int], inputs: int) -> int:
    """Of a row whose last input is its label, for the graphs that have a token for each cell."""
    columns_apart = 1 if sizes.get("cyclic_groups", True) else sizes["group_size"]
    return math.ceil((inputs - 1) / (3 if sizes.get("waves") else 1) / columns_apart)


class _Sessions(NamedTuple):
    threads: int
    context: Any
    query: Any


@lru_cache(maxsize=2)
def _sessions(model: _runtime.Model, kind: str, index: int, threads: int, _pid: int) -> _Sessions:
    """Shared between fits, but not with a forked child, which lacks their threads."""
    name, settings = "CPUExecutionProvider", {}
    if kind == "cuda":
        name, settings = "CUDAExecutionProvider", {"device_id": index, "use_tf32": 0}
        with redirect_stdout(sys.stderr):  # it prints advice, and stdout may be a CSV
            onnxruntime.preload_dlls()  # finds the CUDA libraries that pip installed
    # The context graph runs once a fit, and an arena would keep its peak for good.
    context = _session(model, _graphs(model)[0], (name, settings), threads, keeps_memory=False)
    query = _session(model, _graphs(model)[1], (name, settings), threads, keeps_memory=True)
    # It falls back to the CPU without an error.
    if any(name not in session.get_providers() for session in (context, query)):
        raise UnavailableError("Its CUDA provider did not start: check the driver and cuDNN")
    return _Sessions(threads, context, query)


class OnnxEngine:
    def __init__(self, model: _runtime.Model, device: str, threads: int) -> None:
        self._kind, _, index = device.partition(":")
        self._index = int(index or 0)
        self._model, self._sizes = model, model.sizes
        self._wanted_threads = threads
        self._sessions = self._open(_runtime.usable_threads(threads))

    def _open(self, threads: int) -> _Sessions:
        return _sessions(self._model, self._kind, self._index, threads, os.getpid())

    def _current_sessions(self) -> _Sessions:
        """A session's threads are fixed, so another limit needs other sessions."""
        sessions, threads = self._sessions, _runtime.usable_threads(self._wanted_threads)
        if self._kind == "cpu" and sessions.threads != threads:
            self._sessions = sessions = self._open(threads)
        return sessions

    def _new_binding(self, session: Any) -> Any:
        binding = session.io_binding()
        if session.get_overridable_initializers():
            tile_cells = np.array(
                [min(TILE_CELLS[self._kind], MOST_TILE_ROWS * self._cells)], np.int64
            )
            value = onnxruntime.OrtValue.ortvalue_from_numpy(tile_cells)
            binding.bind_ortvalue_input("tile_cells", value)
        return binding

    def _bind_context(self, bind: Callable[..., None], first: int, members: int) -> None:
        """Binds some members' part of the context in place, with bind_input or bind_output."""
        for name, shape, value in self._context:
            address = value.data_ptr() + first * math.prod(shape) * np.float32().itemsize
            bind(name, self._kind, self._index, np.float32, (members, *shape), address)

    def encode(self, rows: Floats, report: Callable[[float], None]) -> None:
        """The context is allocated here, on the device, where it then stays."""
        session = self._current_sessions().context
        members, n, inputs = rows.shape
        self._cells = _cell_count(self._sizes, inputs)
        named = {"n": n, "cells": self._cells}
        shapes = [
            [named.get(size, size) for size in out.shape[1:]] for out in session.get_outputs()
        ]
        allocate = onnxruntime.OrtValue.ortvalue_from_shape_and_type
        self._context = [
            (output.name, shape, allocate((members, *shape), np.float32, self._kind, self._index))
            for output, shape in zip(session.get_outputs(), shapes, strict=True)
        ]
        # Over a short context, a block's hidden values are more than its scores.
        heads = self._sizes.get("table_heads") or self._sizes["heads"]
        self._scores_per_row = max(heads * n, 2 * self._sizes["width"], inputs)
        self._smallest_group = max(1, GROUP_ROWS[self._kind] // n)
        step = max(1, CONTEXT_ROWS[self._kind] // n)
        for first in range(0, members, step):
            part, binding = rows[first : first + step], self._new_binding(session)
            binding.bind_cpu_input("rows", part)
            self._bind_context(binding.bind_output, first, len(part))
            options = _context_options(self._kind, self._index)
            _run_interruptibly(session, binding, options, partial(report, first / members))
            report((first + len(part)) / members)

    def _run(self, rows: Floats, output: str, width: int) -> Floats:
        session = self._current_sessions().query
        members, m, _ = rows.shape
        rows_at_once = QUERY_SCORES[self._kind] // self._scores_per_row  # over all members
        group = min(members, max(self._smallest_group, rows_at_once // max(1, m)))
        chunk_rows = max(SMALLEST_CHUNK, rows_at_once // group)
        results = np.empty((members, m, width), np.float32)
        for member in range(0, members, group):
            binding = self._new_binding(session)  # one a call, so that callers share nothing
            if group == members:  # whole values bind sooner than addresses, which one row feels
                for name, _, value in self._context:
                    binding.bind_ortvalue_input(name, value)
            else:
                self._bind_context(binding.bind_input, member, min(group, members - member))
            for first in range(0, m, chunk_rows):
                part = (slice(member, member + group), slice(first, first + chunk_rows))
                chunk = np.ascontiguousarray(rows[part])
                binding.bind_cpu_input("rows", chunk)
                binding.bind_output(output)
                session.run_with_iobinding(binding)
                results[part] = binding.copy_outputs_to_cpu()[0]
        return results

    def query(self, rows: Floats) -> Floats:
        return self._run(rows, "outputs", self._sizes["outputs"])

    def embed(self, rows: Floats) -> Floats:
        if "vectors" not in (output.name for output in self._sessions.query.get_outputs()):
            raise ValueError('This model\'s ONNX graphs give no vectors: use engine="native"')
        return self._run(rows, "vectors", self._sizes["width"])
