"""The optional dependencies, by the extra that installs them."""

from importlib.util import find_spec

EXTRAS = {
    "auto": ("tokenizers", "huggingface_hub"),
    "cpu": ("onnxruntime",),
    "dask": ("dask", "distributed", "pandas", "pyarrow"),
    "onnx": ("onnx",),
    "report": ("matplotlib",),
    "gpu": ("torch", "triton"),
    "export": ("torch", "onnx", "onnxscript"),
    "tabicl": ("torch", "onnx", "onnxscript", "huggingface_hub"),
    "serve": ("httptools", "msgspec", "prometheus_client", "starlette", "uvicorn"),
    "score": ("pandas", "catboost"),
}


def require_extra(extra: str, purpose: str) -> None:
    missing = [module for module in EXTRAS[extra] if find_spec(module) is None]
    if missing:
        raise ModuleNotFoundError(
            f"{purpose} needs {' and '.join(missing)}: install pfnrt with its '{extra}' extra"
        )
