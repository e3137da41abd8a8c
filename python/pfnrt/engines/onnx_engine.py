"""Runs context.onnx and query.onnx, on ONNX Runtime's CPU or CUDA provider."""

import os
import sys
from contextlib import redirect_stdout
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pfnrt import _runtime
from pfnrt.engines import UnavailableError

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read once, when the library loads
import onnxruntime

# By kind of device, and over all members: how many training rows one query attends to, how many go
# through the context graph at once, and how many attention scores a query may hold. The context
# graph's peak is about three times its outputs, and on a CPU the scores should stay in cache.
GROUP_ROWS = {"cpu": 1 << 12, "cuda": 1 << 16}
CONTEXT_ROWS = {"cpu": 1 << 10, "cuda": 1 << 16}
QUERY_SCORES = {"cpu": 1 << 21, "cuda": 1 << 27}


def _session(
    model: _runtime.Model, graph: memoryview, provider: Any, threads: int, keeps_memory: bool
) -> Any:
    if not graph:
        raise ValueError("The model has no context.onnx and query.onnx: export it again")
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
        return onnxruntime.InferenceSession(bytes(graph), options, [provider], enable_fallback=0)
    except Exception as error:  # its exceptions share no other base
        raise ValueError(f"ONNX Runtime cannot load the model's graphs: {error}") from error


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
    context = _session(model, model.context_graph(), (name, settings), threads, keeps_memory=False)
    query = _session(model, model.query_graph(), (name, settings), threads, keeps_memory=True)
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
        self._names = [output.name for output in self._sessions.context.get_outputs()]
        self._groups: list[tuple[slice, list[Any]]] = []  # members, and their keys and values
        self._chunk_rows = 1

    def _open(self, threads: int) -> _Sessions:
        return _sessions(self._model, self._kind, self._index, threads, os.getpid())

    def _current_sessions(self) -> _Sessions:
        """A session's threads are fixed, so another limit needs other sessions."""
        sessions, threads = self._sessions, _runtime.usable_threads(self._wanted_threads)
        if self._kind == "cpu" and sessions.threads != threads:
            self._sessions = sessions = self._open(threads)
        return sessions

    def encode(self, rows: NDArray[np.float32]) -> None:
        members, n, _ = rows.shape
        size = min(members, max(1, GROUP_ROWS[self._kind] // n))
        self._chunk_rows = max(32, QUERY_SCORES[self._kind] // (size * self._sizes["heads"] * n))
        for first in range(0, members, size):
            group = slice(first, first + size)
            self._groups.append((group, self._keys_and_values(rows[group])))

    def _keys_and_values(self, rows: NDArray[np.float32]) -> list[Any]:
        """Allocated here, on the device, where they then stay."""
        session = self._current_sessions().context
        members, n, _ = rows.shape
        width, heads, place = self._sizes["width"], self._sizes["heads"], (self._kind, self._index)
        each = (heads, n, width // heads)
        allocate = onnxruntime.OrtValue.ortvalue_from_shape_and_type
        cache = [allocate((members, *each), np.float32, *place) for _ in self._names]
        step = max(1, CONTEXT_ROWS[self._kind] // n)
        for first in range(0, members, step):
            part, offset = rows[first : first + step], first * n * width * rows.itemsize
            binding = session.io_binding()
            binding.bind_cpu_input("rows", part)
            for name, value in zip(self._names, cache, strict=True):
                address = value.data_ptr() + offset
                binding.bind_output(name, *place, np.float32, (len(part), *each), address)
            session.run_with_iobinding(binding)
        return cache

    def query(self, rows: NDArray[np.float32]) -> NDArray[np.float32]:
        session = self._current_sessions().query
        outputs = np.empty((*rows.shape[:2], self._sizes["outputs"]), np.float32)
        for group, cache in self._groups:
            binding = session.io_binding()  # one a call, so that callers share nothing
            for name, value in zip(self._names, cache, strict=True):
                binding.bind_ortvalue_input(name, value)
            for first in range(0, rows.shape[1], self._chunk_rows):
                part = (group, slice(first, first + self._chunk_rows))
                chunk = np.ascontiguousarray(rows[part])
                binding.bind_cpu_input("rows", chunk)
                binding.bind_output("outputs")
                session.run_with_iobinding(binding)
                outputs[part] = binding.copy_outputs_to_cpu()[0]
        return outputs
