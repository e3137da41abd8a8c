"""A folder of fits for the server's tests, made once in each process."""

import atexit
import hashlib
import shutil
import tempfile
from functools import cache
from pathlib import Path

import numpy as np

import pfnrt
from tests.support.service import records_of
from tests.support.students import QUICK
from tests.support.tables import blobs, customers

ODD_NAME = "équipe #1 50%? <b>'\"&"
MARKUP = "<img src=x onerror=alert(1)>"


def with_notes(rows, seed):
    """Numbers, categories, dates, booleans and free text, with gaps."""
    table, labels = customers(rows, seed)
    rng = np.random.default_rng(seed)
    words = "the order came late and box was small but price is fair for what we got".split()  # noqa: SIM905
    moods = np.where(labels == "leaves", "angry", "happy")
    notes = [" ".join([mood, *rng.choice(words, 7)]) for mood in moods]
    return table.assign(note=np.where(rng.random(rows) < 0.1, None, notes)), labels


X, y = with_notes(240, 0)
X_NEW = with_notes(40, 1)[0]
RECORDS = records_of(X_NEW)


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


@cache
def models():
    folder = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, folder)
    values = (y == "leaves") + X.visits / 4 + np.random.default_rng(0).normal(0, 0.1, len(y))
    classifier = pfnrt.TabPFNClassifier().fit(X, y)
    regressor = pfnrt.TabPFNRegressor().fit(X, values)
    with_markup = X[["spend"]].assign(**{MARKUP: np.where(y == "leaves", MARKUP, "it's")})
    plain = X.drop(columns="note")  # which the network alone cannot read
    fits = {
        "churn": classifier,
        "value": regressor,
        "fast-churn": pfnrt.compile(classifier, **QUICK),
        "fast-value": pfnrt.compile(regressor, **QUICK),
        "network": pfnrt.TabPFNClassifier("compact").fit(plain, y),
        "booleans": pfnrt.TabPFNClassifier("compact").fit(plain, y == "leaves"),
        "integers": pfnrt.TabPFNClassifier("compact").fit(plain, (y == "leaves") + 2**60),
        "array": pfnrt.TabPFNClassifier("compact").fit(*blobs()[:2]),
        "strict": pfnrt.TabPFNClassifier("compact", on_unseen="error").fit(plain, y),
        ODD_NAME: pfnrt.compile(
            pfnrt.TabPFNClassifier("compact").fit(with_markup, np.where(y == "leaves", MARKUP, y)),
            **QUICK,
        ),
    }
    for name, fitted in fits.items():
        fitted.save(folder / f"{name}.pfn")
    return folder


def predictor(name):
    return pfnrt.Predictor(models() / f"{name}.pfn", on_drift="ignore")
