"""Chooses the engine and device that run a fit."""

import logging
import os
import re
import warnings
from dataclasses import dataclass, field, replace

from pfnrt import _runtime
from pfnrt.engines.cuda import cuda_devices, has_cuda_build
from pfnrt.engines.estimates import encoding_report
from pfnrt.support.extras import require_extra

log = logging.getLogger("pfnrt")

PRECISIONS = {
    "triton": ("float32", "float16", "bfloat16"),
    "onnxruntime": ("float32",),
    "native": ("float32", "float16", "bfloat16", "int8"),
}
# Fastest first.
AUTOMATIC = (("triton", "cuda"), ("onnxruntime", "cuda"), ("native", "cpu"))
ONLY_BY_NAME = (("onnxruntime", "cpu"), ("triton", "cpu"))
CUDA_PACKAGES = {"triton": "triton and torch's CUDA build", "onnxruntime": "onnxruntime-gpu"}
# Multiply-adds a row. Below these, a CPU answers in about a millisecond, and a GPU would have to
# earn back the seconds that importing torch and compiling kernels take.
LEAST_GPU_WORK = 10_000_000


class UnavailableError(ValueError):
    """The engine or device is a valid choice, but cannot run on this machine."""


@dataclass(frozen=True)
class Placement:
    engine: str
    device: str
    precision: str
    any_precision: bool = field(default=False, compare=False)  # the user asked for "auto"
    only_if_it_pays: bool = field(default=False, compare=False)  # a GPU that the user did not name


WITHOUT_NETWORK = Placement("native", "cpu", "float32")


def candidates(engine: str, device: str, precision: str) -> list[Placement]:
    if engine not in ("auto", *PRECISIONS):
        raise ValueError(f"engine must be auto, {', '.join(PRECISIONS)}; not {engine!r}")
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", str(device)):
        raise ValueError(f"device must be auto, cpu, cuda or cuda:N; not {device!r}")
    if precision not in ("auto", *PRECISIONS["native"]):
        raise ValueError(
            f"precision must be auto, {', '.join(PRECISIONS['native'])}; not {precision!r}"
        )
    found = []
    considered = AUTOMATIC if engine == "auto" else AUTOMATIC + ONLY_BY_NAME
    for name, kind in considered:
        natural = "float16" if (name, kind) == ("triton", "cuda") else "float32"
        chosen = natural if precision == "auto" else precision
        where = kind if device == "auto" else str(device)
        if engine in ("auto", name) and where.startswith(kind) and chosen in PRECISIONS[name]:
            is_unasked_gpu = kind == "cuda" and engine == device == "auto"
            found.append(Placement(name, where, chosen, precision == "auto", is_unasked_gpu))
    if not found:
        raise ValueError(
            f"engine={engine!r}, device={device!r} and precision={precision!r} do not go together: "
            "native runs on the cpu only, onnxruntime in float32 only, and int8 on native only"
        )
    return found


def _device_index(placement: Placement) -> int:
    return int(placement.device.partition(":")[2] or 0)


def require_installed(placement: Placement) -> None:
    """Raises if hardware or a package is absent. It imports no package, and starts no device."""
    if placement.device != "cpu":
        if _device_index(placement) >= (found := cuda_devices()):
            raise UnavailableError(
                f"It needs an NVIDIA GPU, its driver and the 'gpu' extra; {found} GPUs found"
            )
        if not has_cuda_build(placement.engine):
            raise UnavailableError(
                f"It needs {CUDA_PACKAGES[placement.engine]}: install pfnrt with its 'gpu' extra"
            )
    elif placement.engine == "onnxruntime":
        require_extra("cpu", "It")
    elif placement.engine == "triton":
        if os.environ.get("TRITON_INTERPRET") != "1":
            raise UnavailableError("It runs there only for tests, with TRITON_INTERPRET=1")
        require_extra("gpu", "It")


def _is_installed_on_gpu(placement: Placement) -> bool:
    has_gpu = placement.device != "cpu" and _device_index(placement) < cuda_devices()
    return has_gpu and has_cuda_build(placement.engine)


def build(placement: Placement, model: _runtime.Model, threads: int) -> object:
    """What Predictor takes: a Python engine, or for the native one its precision."""
    require_installed(placement)
    if placement.engine == "native":
        return placement.precision
    if placement.engine == "onnxruntime":
        from pfnrt.engines.onnx_engine import OnnxEngine

        return OnnxEngine(model, placement.device, threads)
    from pfnrt.engines.triton_engine import TritonEngine

    return TritonEngine(model, placement.device, placement.precision)


def start(
    fit: _runtime.Fit, placements: list[Placement], threads: int
) -> tuple[_runtime.Predictor, Placement]:
    """Runs the fit on the first placement that works. One without a network runs on the CPU."""
    gpu_pays = fit.context is not None and fit.context.products >= LEAST_GPU_WORK
    reasons = []
    for placement in placements:
        if placement.only_if_it_pays and not gpu_pays:
            continue
        try:
            if fit.context is None:
                if placement.device != "cpu":
                    require_installed(placement)
                return _runtime.Predictor(fit, None, threads), WITHOUT_NETWORK
            if placement.engine == "native" and placement.any_precision and fit.encoded_precision:
                placement = replace(placement, precision=fit.encoded_precision)
            engine = build(placement, fit.context.model, threads)
            with encoding_report() as report:
                return _runtime.Predictor(fit, engine, threads, report), placement
        except Exception as error:
            # GPU libraries fail in many ways: a driver too old, no compiler, no free memory.
            if placement.device == "cpu" and not isinstance(error, UnavailableError | ImportError):
                raise
            reasons.append(f"{placement.engine} cannot run on {placement.device}. {error}")
            log.info("%s", reasons[-1])
            # A machine that has both the GPU and the engine was meant to use them.
            if placement is not placements[-1] and _is_installed_on_gpu(placement):
                after = "The next engine is tried: see the fit's engine_ and device_"
                warnings.warn(f"{reasons[-1]}. {after}", RuntimeWarning, stacklevel=2)
    raise UnavailableError("; ".join(reasons))
