"""Tables, models and peers. Speed does not depend on the weights, so the paper's size is random."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from sklearn.datasets import make_classification

MODELS = Path(__file__).parents[1] / ".benchmarks" / "models"


def table(rows, features, test_rows=1000):
    X, y = make_classification(
        rows + test_rows, features, n_informative=features // 2, random_state=0
    )
    return X[:rows], y[:rows], X[rows:]


def write_table(path, rows):
    X, y, _ = table(rows, 20, 0)
    header = ",".join([*"abcdefghijklmnopqrst", "label"])
    np.savetxt(path, np.column_stack([X, y]), "%.5g", ",", header=header, comments="")
    return path


@dataclass
class RandomModel:
    base_path: Path  # for the reference
    folder: Path  # for us


def random_model(width, layers, heads):
    from pfnrt.published import export_once
    from tests.support import reference

    base = MODELS / f"{width}x{layers}"
    if not (base / "model" / "weights.bin").exists():
        export_once(reference.write_checkpoint(base, width, layers, heads), base / "model")
    return RandomModel(base, base / "model")


class Reference:
    def __init__(self, base_path, members, device="cpu"):
        from tests.support import reference

        self.classifier = reference.classifier(
            base_path, N_ensemble_configurations=members, device=device
        )
        self.predict_proba = lambda X: reference.predict_proba(self.classifier, X)

    def fit(self, X, y):
        self.classifier.fit(X, y)
        return self


class CachedTorch:
    """Plain torch with a cached context, behind our preprocessing."""

    def __init__(self, model, members):
        import torch

        from pfnrt.models import open_model
        from pfnrt_export.folder import read_network

        self.torch, self.model, self.members = torch, open_model(model), members
        self.network = read_network(self.model).requires_grad_(False)

    def encode(self, rows):
        self.context = self.network.encode(self.torch.from_numpy(rows))

    def query(self, rows):
        return self.network.query(self.torch.from_numpy(rows), self.context).numpy()

    def fit(self, X, y):
        from pfnrt import _runtime

        columns = [("", 0, [])] * X.shape[1]
        fit = _runtime.Fit(self.model, X, y, columns, ["0", "1"], "", 0, self.members, 0)
        self.predict_proba = _runtime.Predictor(fit, self, 0).probabilities
        return self


def contender(name, model, members):
    """`name` is reference, torch, catboost, or an engine with or without a precision."""
    if name == "reference":
        return Reference(model.base_path, members)
    if name == "torch":
        return CachedTorch(model.folder, members)
    if name == "catboost":
        from catboost import CatBoostClassifier

        return CatBoostClassifier(verbose=0, allow_writing_files=False)
    from pfnrt import TabPFNClassifier

    return TabPFNClassifier(model.folder, members, "cpu", *name.split())
