import os

import numpy as np
import pytest

from pfnrt import _runtime, engines

TRITON_DEVICE = "cuda" if engines.cuda_devices() else "cpu"


def prepare_triton():
    """Triton reads this variable when its kernels are defined."""
    if TRITON_DEVICE == "cpu":
        os.environ["TRITON_INTERPRET"] = "1"


def skip_unless_usable(engine, device):
    """Only what is not installed, or has no device, is skipped. Any other failure is a failure."""
    try:
        engines.require_installed(engines.Placement(engine, device, "float32"))
    except (engines.UnavailableError, ModuleNotFoundError) as reason:
        pytest.skip(f"{engine} on {device}: {reason}")


class RecordingEngine:
    """Keeps the rows that the runtime builds, and answers with `respond(rows)`."""

    def __init__(self, respond):
        self.respond = respond

    def encode(self, rows, report):
        self.training = rows.copy()

    def query(self, rows):
        self.test = rows.copy()
        return self.respond(rows)


def record(classifier, X, respond=None):
    """The engine that saw the classifier's rows, and the logits made of its answers."""
    predictor = classifier.predictor_
    outputs = predictor.stored.context.model.sizes["outputs"]
    engine = RecordingEngine(respond or (lambda rows: np.zeros((*rows.shape[:2], outputs))))
    return engine, _runtime.Predictor(predictor.stored, engine, 0).scores(predictor.features(X))
