import numpy as np

from pfnrt import _runtime


class RecordingEngine:
    """Keeps the rows that the runtime builds, and answers with `respond(rows)`."""

    def __init__(self, respond):
        self.respond = respond

    def encode(self, rows):
        self.training = rows.copy()

    def query(self, rows):
        self.test = rows.copy()
        return self.respond(rows)


def record(classifier, X, respond=None):
    """The engine that saw the classifier's rows, and the logits made of its answers."""
    outputs = classifier._fit.model.sizes["outputs"]
    engine = RecordingEngine(respond or (lambda rows: np.zeros((*rows.shape[:2], outputs))))
    logits = _runtime.Predictor(classifier._fit, engine, 0).logits(classifier._encode(X))
    return engine, logits
