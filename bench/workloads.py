"""Tables, models and peers. Speed does not depend on the weights, so the paper's size is random."""

import ctypes
import subprocess
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import numpy as np
from sklearn.datasets import make_classification

MODELS = Path(__file__).parents[1] / ".benchmarks" / "models"
LIMITS = {}  # test_limits.py fills it
UNITS = {"matrix rate": "GFLOP/s", "bandwidth": "GB/s"}


def share_of_limit(limit, name, rate):
    """The peers do other work than ours, so they have none."""
    if name.startswith(("reference", "tabicl", "tabpfn")) or limit not in LIMITS:
        return ""
    return f"{rate / 1e9:.0f} {UNITS[limit]}, {rate / LIMITS[limit]:.0%} of the {limit}"


def table(rows, features, test_rows=1000):
    X, y = make_classification(
        rows + test_rows, features, n_informative=features // 2, random_state=0
    )
    return X[:rows], y[:rows], X[rows:]


def loans(rows, seed=0):
    """A loan book of 13 mixed columns with gaps, and whether each loan defaulted."""
    import pandas as pd

    rng = np.random.default_rng(seed)
    purposes = ["car", "home", "business", "education", "medical", "holiday", "debt", "other"]
    frame = pd.DataFrame(
        {
            "age": rng.integers(18, 75, rows),
            "income": rng.lognormal(10.6, 0.6, rows).round(2),
            "amount": rng.lognormal(9, 0.8, rows).round(2),
            "months": rng.choice([12, 24, 36, 48, 60], rows),
            "rate": rng.uniform(3, 24, rows).round(2),
            "years_employed": rng.exponential(6, rows).round(1),
            "late_payments": rng.poisson(0.7, rows),
            "utilisation": rng.beta(2, 3, rows).round(3),
            "purpose": rng.choice(purposes, rows),
            "home": rng.choice(["rent", "own", "mortgage"], rows),
            "job": rng.choice(["employed", "self-employed", "retired", "student"], rows),
            "region": rng.choice(["north", "south", "east", "west", "centre"], rows),
            "has_guarantor": rng.random(rows) < 0.2,
        }
    )
    risk = 0.8 * np.log(frame.amount / frame.income) + 0.08 * frame.rate - 0.02 * frame.age
    risk += 0.6 * frame.late_payments + 2 * frame.utilisation * (frame.home == "rent")
    risk += 0.9 * frame.purpose.isin(["business", "debt"]) - frame.has_guarantor
    for name in ("income", "years_employed", "job"):
        frame.loc[rng.random(rows) < 0.08, name] = None
    return frame, np.where(risk + rng.logistic(size=rows) > 0.7, "default", "repaid")


def c_helpers(name, folder):
    """A C file of this folder, built against libpfnrt and loaded."""
    import pfnrt

    library, built = Path(pfnrt.get_library()).parent, (folder / name).with_suffix(".so")
    flags = [f"-I{pfnrt.get_include()}", f"-L{library}", f"-Wl,-rpath,{library}", "-lpfnrt"]
    source = Path(__file__).with_name(name)
    if not built.exists():
        subprocess.check_call(["cc", "-O2", "-shared", "-fPIC", source, *flags, "-o", built])
    return ctypes.CDLL(built)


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
    from pfnrt_export.command import export
    from tests.support import reference

    base = MODELS / f"{width}x{layers}"
    if not (base / "model" / "weights.bin").exists():
        export(reference.write_checkpoint(base, width, layers, heads), base / "model")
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

        from pfnrt.models.finding import open_model
        from pfnrt.networks import read_network

        self.torch, self.folder, self.members = torch, model, members
        self.model = open_model(model)
        self.network = read_network(self.model).requires_grad_(False)

    def encode(self, rows, report):
        self.context = self.network.encode(self.torch.from_numpy(rows))

    def query(self, rows):
        return self.network.query(self.torch.from_numpy(rows), self.context).numpy()

    def fit(self, X, y):
        from pfnrt import TabPFNClassifier, _runtime

        def start_this_engine(fit, placements, threads):
            return _runtime.Predictor(fit, self, threads), next(iter(placements))

        with patch("pfnrt.engines.start", start_this_engine):
            classifier = TabPFNClassifier(self.folder, self.members, "cpu").fit(X, y)
        self.predict_proba = classifier.predict_proba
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


def tabicl_contender(name, checkpoint, members=8):
    """`name` is tabicl, which gets its cache, or an engine with or without a precision."""
    if name.startswith("tabicl"):
        from tabicl import TabICLClassifier

        return TabICLClassifier(members, model_path=checkpoint, kv_cache=True, device="cpu")
    from pfnrt import TabPFNClassifier

    return TabPFNClassifier(Path(checkpoint).with_suffix(""), members, "cpu", *name.split())
