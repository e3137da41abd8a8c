"""Keeps a fit's context on the GPU, and feeds the torch network in chunks or CUDA graphs."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import lru_cache, partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from pfnrt import _runtime
from pfnrt.engines import UnavailableError
from pfnrt.engines.triton_blocks import MOST_ROWS_WITHOUT_CUBLAS, plug_in_kernels
from pfnrt.networks import Network, read_network
from pfnrt_kernels.device import Device, describe

BUCKETS = (1, 4, 16, 64)  # small batches are padded to these, where launches cost more than work
MAX_CHUNK_ROWS = 1 << 17
OLDEST_CAPABILITY = 80  # that Triton itself supports
# A process can capture only one graph at a time, and a graph's buffers serve one caller at a time.
_turn = threading.Lock()
Step = Callable[[Tensor], Tensor]  # from rows on the device


@lru_cache(maxsize=2)
def _network(model: _runtime.Model, device: torch.device, dtype: torch.dtype) -> Network:
    network = read_network(model).requires_grad_(False).to(device)
    plug_in_kernels(network, dtype)
    return network


def _capture(run: Callable[[], Tensor], device: torch.device) -> Callable[[], Tensor]:
    """Returns what repeats `run` on the same buffers, in one launch. It has run before."""
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream(device)
    with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
        outputs = run()

    def replay() -> Tensor:
        graph.replay()
        return outputs

    return replay


def require_capable(device: Device) -> None:
    if device.capability < OLDEST_CAPABILITY:
        raise UnavailableError(
            f"It needs sm_{OLDEST_CAPABILITY} or later, and this GPU is sm_{device.capability}: "
            "use engine='onnxruntime'"
        )


class _Bucket:
    """Queries of one padded size. Rows are independent, so stale padding does no harm."""

    def __init__(self, query: Step, shape: tuple[int, ...], device: torch.device) -> None:
        self._on_gpu = device.type == "cuda"
        self._staged = torch.zeros(shape, dtype=torch.float32, pin_memory=self._on_gpu)
        self._staged_array = self._staged.numpy()
        self._rows = self._staged.to(device)
        self._run: Callable[[], Tensor] = partial(query, self._rows)
        self._calls = 0

    def query(self, rows: NDArray[np.float32]) -> NDArray[np.float32]:
        self._staged_array[:, : rows.shape[1]] = rows
        self._rows.copy_(self._staged, non_blocking=True)
        self._calls += 1
        if self._calls == 2 and self._on_gpu:  # a fit that is asked only once pays for no capture
            self._run = _capture(self._run, self._rows.device)
        return self._run().cpu().numpy()[:, : rows.shape[1]]


class TritonEngine:
    def __init__(self, model: _runtime.Model, device: str, precision: str) -> None:
        if device != "cpu" and not torch.cuda.is_available():
            raise UnavailableError("torch cannot start CUDA: check that the driver is new enough")
        if device == "cpu" and precision == "bfloat16":
            raise UnavailableError("Triton's interpreter computes wrong bfloat16 products")
        self._device = torch.device("cuda:0" if device == "cuda" else device)
        self.bytes_a_value = getattr(torch, precision).itemsize
        self._buckets: dict[int, _Bucket] = {}
        with self._session():
            require_capable(describe(self._device))
            self._network = _network(model, self._device, getattr(torch, precision))

    @contextmanager
    def _session(self) -> Iterator[None]:
        """Triton launches on the current device, and a caller's autocast would change types."""
        on_gpu = self._device.type == "cuda"
        with (
            _turn,
            torch.cuda.device(self._device) if on_gpu else nullcontext(),
            torch.autocast(self._device.type, enabled=False),
            torch.inference_mode(),
        ):
            yield

    def _rows_that_fit(self, inputs: int) -> int:
        """Their activations take at most half of the free memory. torch's allocator reuses it."""
        if self._device.type != "cuda":
            return MAX_CHUNK_ROWS
        free = torch.cuda.mem_get_info()[0]
        free += torch.cuda.memory_reserved() - torch.cuda.memory_allocated()
        # A row's inputs and their groups, and a block's tokens, queries and hidden values.
        row_bytes = 4 * 8 * (inputs + self._network.sizes.width)
        return max(1, min(MAX_CHUNK_ROWS, free // (2 * row_bytes)))

    def _upload(self, rows: NDArray[np.float32]) -> Tensor:
        return torch.from_numpy(rows).to(self._device)

    def encode(self, rows: NDArray[np.float32], report: Callable[[float], None]) -> None:
        members, n, inputs = rows.shape
        names = self._network.context_names
        self._context: dict[str, Tensor] = {}
        with self._session():
            size = max(1, self._rows_that_fit(inputs) // n)
            for first in range(0, members, size):
                group = self._upload(rows[first : first + size])
                for done, part in enumerate(self._network.context_parts(group), 1):
                    if first == 0:
                        self._context[names[done - 1]] = part.new_empty(members, *part.shape[1:])
                    self._context[names[done - 1]][first : first + size] = part
                    if part.is_cuda:  # a failure shows in fit, and any stream may query
                        torch.cuda.current_stream().synchronize()
                    report((first + len(group) * done / len(names)) / members)
            self._chunk_rows = self._rows_that_fit(inputs)  # beside the context

    def _in_chunks(self, step: Step, rows: NDArray[np.float32]) -> NDArray[np.float32]:
        size = max(1, self._chunk_rows // len(rows))
        chunks = (rows[:, first : first + size] for first in range(0, rows.shape[1], size))
        return torch.cat([step(self._upload(chunk)) for chunk in chunks], 1).float().cpu().numpy()

    def query(self, rows: NDArray[np.float32]) -> NDArray[np.float32]:
        members, m, inputs = rows.shape
        largest = min(self._chunk_rows, MOST_ROWS_WITHOUT_CUBLAS) // members  # no cuBLAS in a graph
        padded = next((bucket for bucket in BUCKETS if m <= bucket <= largest), None)
        query = partial(self._network.query, context=self._context)
        with self._session():
            if not padded:
                return self._in_chunks(query, rows)
            if padded not in self._buckets:
                self._buckets[padded] = _Bucket(query, (members, padded, inputs), self._device)
            return self._buckets[padded].query(rows)

    def embed(self, rows: NDArray[np.float32]) -> NDArray[np.float32]:
        with self._session():
            return self._in_chunks(partial(self._network.last_vectors, context=self._context), rows)
