"""The `tabpfn` 9 package, which is the oracle for TabPFN-3.5, and random checkpoints for it.

Its name is that of release 0.1, so it lives in build/tabpfn9 and runs in another process.
"""

import atexit
import functools
import json
import os
import pickle
import subprocess
import sys
import traceback
import warnings
from dataclasses import asdict
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[2]
ENVIRONMENT = {
    "PYTHONPATH": os.pathsep.join([str(ROOT / "build" / "tabpfn9"), str(ROOT)]),
    "HF_HUB_OFFLINE": "1",
    "TABPFN_DISABLE_TELEMETRY": "1",
    "TABPFN_NO_BROWSER": "1",
}
# Departures from the package's default sizes. TINY has few rank edges, so that tables outgrow them.
FULL = {"max_num_classes": 160, "num_buckets": 5000}
FAST = FULL | {"nlayers": 8}
TINY = FULL | {
    "embed_dim": 32,
    "dist_embed_num_blocks": 2,
    "dist_embed_num_heads": 2,
    "dist_embed_num_inducing_points": 12,
    "feat_agg_num_blocks": 2,
    "feat_agg_num_heads": 2,
    "feat_agg_num_cls_tokens": 4,
    "nlayers": 2,
    "icl_num_heads": 2,
    "decoder_num_heads": 3,
    "cell_ecdf_num_buckets": 64,
}
# What the published files are reported to hold. Fast has 4 members, and the other 8.
SETTINGS = {
    "PREPROCESS_TRANSFORMS": [
        {"name": "none", "categorical_name": "ordinal_shuffled", "max_features_per_estimator": 768}
    ],
    "N_ESTIMATORS": 4,
    "SOFTMAX_TEMPERATURE": 1.0,
    "OUTLIER_REMOVAL_STD": 12.0,
    "ENABLE_GPU_PREPROCESSING": True,
    "MAX_NUMBER_OF_CLASSES": 160,
    "MAX_NUMBER_OF_FEATURES": 20_000,
    "MAX_NUMBER_OF_SAMPLES": 1_000_000,
}


def import_package():
    """Only where ENVIRONMENT holds. The package would download any path that is missing."""
    import tabpfn

    def never_download(to, **_):
        raise FileNotFoundError(to)

    assert tabpfn.__version__ == "9.2.0", "run `make build/tabpfn9`"
    tabpfn.model_loading.download_model = never_download
    return tabpfn


@functools.cache
def _server():
    command = [sys.executable, "-c", f"import {__name__} as module; module._serve()"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    server = subprocess.Popen(command, env=os.environ | ENVIRONMENT, **pipes)
    atexit.register(server.communicate)
    return server


def _serve():
    replies, sys.stdout = sys.stdout.buffer, sys.stderr
    warnings.simplefilter("ignore")
    while sys.stdin.buffer.peek(1):
        function, arguments, keywords = pickle.load(sys.stdin.buffer)
        try:
            reply = function.__wrapped__(import_package(), *arguments, **keywords), None
        except Exception:
            reply = None, traceback.format_exc()
        pickle.dump(reply, replies)
        replies.flush()


def in_package(function):
    """Runs `function(tabpfn, ...)` in one process for all calls, since the import takes seconds."""

    @functools.wraps(function)
    def call(*arguments, **keywords):
        server = _server()
        pickle.dump((call, arguments, keywords), server.stdin)
        server.stdin.flush()
        result, failure = pickle.load(server.stdout)
        if failure:
            raise RuntimeError(f"tabpfn 9 failed:\n{failure}")
        return result

    return call


def _randomise(name, tensor, borders, rng):
    """A fresh network's zeros and ones would hide errors."""
    if name.endswith(("regression_borders", "rope.freqs")):
        return tensor
    noise = rng.standard_normal(tensor.shape, dtype=np.float32)
    if name.startswith("heads.output_projection"):
        # A peak that moves with the row, on heavy tails that reach the two outer buckets.
        place = np.arcsinh(borders[1:])
        if name.endswith("bias"):
            return 0.1 * noise - 3 * np.abs(place) * (np.abs(borders[1:] + borders[:-1]) < 250)
        tilt = np.outer(np.sin(place), rng.standard_normal(tensor.shape[1]))
        return (0.2 * noise + 2 * tilt) / tensor.shape[1] ** 0.5
    if name.endswith("base_mlp.2.bias"):  # sharp attention keeps the rows apart
        return (5 if "decoder" in name else 1.5) + 0.2 * noise
    if name.endswith(("bias", "base_mlp.0.weight", "cls_tokens")):
        return 0.1 * noise
    if tensor.ndim == 1:
        return (2 if name.endswith("q_norm.weight") else 1) + 0.2 * noise
    if name.endswith(("frequencies", "inducing_vectors", "embedding.weight")):
        return noise
    is_update = name.endswith(("out_projection.weight", "mlp.2.weight"))  # and so do small updates
    return noise * (0.4 if is_update else 1) / tensor.shape[1] ** 0.5


@in_package
def write_checkpoint(tabpfn, path, sizes=TINY, **settings):
    """A safetensors file of random weights. `settings` are laid over SETTINGS."""
    from safetensors.numpy import save_file
    from tabpfn.architectures import tabpfn_v3_5
    from tabpfn.inference_config import InferenceConfig

    config = tabpfn_v3_5.parse_config(sizes)[0]
    fresh = tabpfn_v3_5.get_architecture(config).state_dict()
    borders, rng = fresh["heads.regression_borders"].numpy(), np.random.default_rng(0)
    tensors = {
        name: _randomise(name, tensor.numpy(), borders, rng).astype(np.float32)
        for name, tensor in fresh.items()
    }
    header = {
        "architecture_name": "tabpfn_v3_5",
        "config": asdict(config),
        "inference_config": asdict(InferenceConfig(**SETTINGS | settings)),
    }
    save_file(tensors, path, {name: json.dumps(value) for name, value in header.items()})
    return path


def float32_estimator(tabpfn, kind, checkpoint, **arguments):
    """`kind` is "Classifier" or "Regressor". Left alone, the package may choose bfloat16."""
    import torch

    fixed = {"model_path": checkpoint, "device": "cpu", "inference_precision": torch.float32}
    return getattr(tabpfn, f"TabPFN{kind}")(**fixed | arguments)


@in_package
def answer(tabpfn, kind, checkpoint, X, y, rows, method, keywords=None, **arguments):
    """What one method of the package's fitted estimator gives for `rows`."""
    fitted = float32_estimator(tabpfn, kind, checkpoint, **arguments).fit(X, y)
    return getattr(fitted, method)(rows, **keywords or {})


@in_package
def distribution(tabpfn, checkpoint, X, y, rows, levels, **arguments):
    """The regressor's "main" outputs, and as "exact" its quantiles with the sums in float64."""
    fitted = float32_estimator(tabpfn, "Regressor", checkpoint, **arguments).fit(X, y)
    found = fitted.predict(rows, output_type="full", quantiles=levels)
    buckets, logits = found.pop("criterion").double(), found.pop("logits").double()
    return found | {"exact": [buckets.icdf(logits, level).numpy() for level in levels]}


@in_package
def network_passes(tabpfn, kind, checkpoint, X, y, rows, **arguments):
    """Each member's cells (all rows × columns), labels or targets, and logits (rows × outputs)."""
    fitted = float32_estimator(tabpfn, kind, checkpoint, **arguments).fit(X, y)
    members = []

    def keep(_, inputs, logits):
        cells, labels = inputs[0], inputs[1].reshape(len(y), -1)
        for m in range(cells.shape[1]):
            members.append([tensor[:, m].numpy().copy() for tensor in (cells, labels, logits)])

    hook = fitted.model_.register_forward_hook(keep)
    fitted.predict(rows)
    hook.remove()
    return members


@in_package
def defaults(tabpfn, kind):
    return getattr(tabpfn, f"TabPFN{kind}")().get_params()
