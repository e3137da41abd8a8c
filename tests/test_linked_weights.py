"""A process holds the same weights once, and a file may link to them."""

import gc
import shutil
import subprocess
import sys
from zlib import crc32

import numpy as np
import pytest

from pfnrt import Predictor, TabPFNClassifier, TabPFNRegressor, load
from pfnrt.models.finding import forget_models, open_model
from tests.support.tabicl_checkpoints import SMALL, convert, write_checkpoint
from tests.support.tables import assert_same, blobs
from tests.test_released import FIXTURES, V1, X, y

ANSWER = "import pfnrt, sys; print(pfnrt.Predictor(sys.argv[1]).predict([0.0] * 5)[0])"


def forget():
    forget_models()
    gc.collect()


@pytest.fixture
def linked(tmp_path):
    """A linked file, its model's folder, and its answers. Nothing holds the model any more."""
    folder = shutil.copytree(V1 / "paper", tmp_path / "trained" / "mine")
    fitted = TabPFNClassifier(rewritten(folder, b"linked"), 2).fit(X, y)
    (tmp_path / "served").mkdir()
    fitted.predictor_.save(path := tmp_path / "served" / "a.pfn", weights="linked")
    answers = fitted.predict_proba(X)
    del fitted
    forget()
    return path, folder, answers


def rewritten(folder, mark):
    """With another origin, and so another hash."""
    content = bytearray((folder / "weights.bin").read_bytes())
    at = content.index(bytes(open_model(V1 / "paper").section("origin"))[-8:]) - 8
    content[at : at + len(mark)] = mark
    content[12:16] = crc32(content[16:]).to_bytes(4, "little")
    (folder / "weights.bin").write_bytes(content)
    return folder


def test_fits_and_files_of_one_model_share_it(tmp_path):
    fitted = TabPFNClassifier().fit(*blobs()[:2])
    fitted.save(tmp_path / "a.pfn")
    opened = [
        Predictor(path) for path in (tmp_path / "a.pfn", FIXTURES / "v2/default-classifier.pfn")
    ]
    assert all(served.stored.context.model is open_model("tandem") for served in opened)
    assert open_model("compact").hash != open_model("tandem").hash


def test_the_hash_is_xxh64():
    assert open_model(V1 / "paper").hash == 0xFECE26D617A17F0A  # by the xxhash package


@pytest.mark.parametrize("estimator", [TabPFNClassifier, TabPFNRegressor])
def test_a_linked_file_is_small_and_opens_in_another_process(estimator, tmp_path):
    rows = np.random.default_rng(0).normal(size=(200, 5))
    targets = rows[:, 0] + rows[:, 1] ** 2
    fitted = estimator().fit(rows, targets if estimator is TabPFNRegressor else targets > 1)
    whole, linked = tmp_path / "whole.pfn", tmp_path / "linked.pfn"
    fitted.save(whole)
    fitted.predictor_.save(linked, weights="linked")
    weights = len(fitted.predictor_.stored.context.model.weights_file())
    assert linked.stat().st_size < whole.stat().st_size - weights
    printed = subprocess.check_output([sys.executable, "-c", ANSWER, linked], text=True)
    assert printed.strip() == str(fitted.predict(np.zeros((1, 5)))[0])
    load(linked).save(tmp_path / "again.pfn")
    assert (tmp_path / "again.pfn").read_bytes() == whole.read_bytes()


@pytest.mark.parametrize("place", ["trained", "served", "listed"])
def test_where_linked_weights_are_found(linked, place, tmp_path, monkeypatch):
    path, folder, answers = linked
    monkeypatch.setenv("PFNRT_MODELS", f"{tmp_path / 'none'}:{tmp_path / 'listed'}")
    (tmp_path / place).mkdir(exist_ok=True)
    folder.rename(tmp_path / place / "mine")
    assert_same(Predictor(path).predict_proba(X), answers, 0)


def test_a_link_that_is_not_resolved_says_where_it_was_sought(linked):
    path, folder, _ = linked
    rewritten(folder, b"others")
    with pytest.raises(ValueError, match="PFNRT_MODELS") as raised:
        Predictor(path)
    assert f"{folder} (holds other weights)" in str(raised.value)
    assert str(path.parent / "mine") in str(raised.value)


def test_no_link_is_written_to_weights_that_are_gone(linked):
    path, folder, _ = linked
    served, before = Predictor(path), path.read_bytes()
    shutil.rmtree(folder)
    with pytest.raises(ValueError, match="would not open"):
        served.save(path, weights="linked")
    with pytest.raises(ValueError, match="'included' or 'linked'"):
        served.save(path, weights="link")
    assert path.read_bytes() == before


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere the matrices stay in memory")
def test_a_large_model_reads_its_matrices_again_when_they_are_needed(tmp_path):
    sizes = SMALL | {"embed_dim": 128, "row_num_cls": 4, "row_nhead": 4, "icl_num_blocks": 1}
    folder = convert(write_checkpoint(tmp_path / "a.ckpt", **sizes), tmp_path / "model")
    rows, labels, others, _ = blobs(30)
    fitted = TabPFNClassifier(folder, 1, "cpu").fit(rows, labels)
    expected, weights = fitted.predict_proba(others), (folder / "weights.bin").read_bytes()

    (folder / "weights.bin").write_bytes(bytes(len(weights)))
    assert_same(fitted.predict_proba(others), expected, 0)
    with pytest.raises(ValueError, match="has been overwritten since it was opened"):
        fitted.save(tmp_path / "fit.pfn")

    (folder / "weights.bin").write_bytes(weights)
    shutil.rmtree(folder)
    fitted.save(tmp_path / "fit.pfn")
    assert weights in (tmp_path / "fit.pfn").read_bytes()
    for engine, precision in (("native", "float16"), ("onnxruntime", "float32")):
        other = Predictor(tmp_path / "fit.pfn", device="cpu", engine=engine, precision=precision)
        assert other.stored.context.model is fitted.predictor_.stored.context.model
        assert_same(other.predict_proba(others), expected, 3e-3)
