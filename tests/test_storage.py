import os
import resource
import shutil
import signal
import struct
import zlib

import numpy as np
import pytest

from pfnrt import Predictor, TabPFNClassifier, engines, load
from pfnrt.models.finding import model_folder
from tests.support.tables import assert_same, blobs, customers
from tests.test_released import FIXTURES
from tests.test_released import X as ROWS


@pytest.fixture
def saved(tmp_path):
    TabPFNClassifier().fit(*customers()).save(tmp_path / "churn.pfn")
    return tmp_path / "churn.pfn"


@pytest.mark.parametrize("engine", ["native", "onnxruntime"])
def test_a_saved_fit_needs_nothing_else(tmp_path, engine):
    X, y = customers()
    folder = shutil.copytree(model_folder("compact"), tmp_path / "model")
    fitted = TabPFNClassifier(folder, 3, engine=engine, categorical_features=["visits"]).fit(X, y)
    fitted.save(tmp_path / "churn.pfn")
    shutil.rmtree(folder)
    loaded = load(tmp_path / "churn.pfn")
    assert_same(loaded.predict_proba(X), fitted.predict_proba(X), 0)
    assert list(loaded.predict(X)) == list(fitted.predict(X))
    assert list(loaded.feature_names_in_) == list(X.columns)
    assert loaded.get_params() == fitted.get_params() | {"model": str(folder)}


def test_load_takes_another_engine(saved):
    X, _ = customers()
    other = load(saved, engine="onnxruntime", n_threads=1)
    assert other.engine_ == "onnxruntime"
    assert_same(other.predict_proba(X), load(saved, device="cpu").predict_proba(X))


@pytest.mark.skipif(engines.cuda_devices() > 0, reason="tests the fallback")
def test_a_fit_made_on_a_gpu_loads_on_a_cpu(tmp_path, monkeypatch):
    X, y, *_ = blobs()
    with monkeypatch.context() as patch:
        patch.setattr(engines, "build", lambda *_: "float32")  # stands in for the GPU's engine
        fitted = TabPFNClassifier(device="cuda", engine="triton").fit(X, y)
    fitted.save(tmp_path / "gpu.pfn")
    with pytest.warns(UserWarning, match="Running on the CPU"):
        loaded = load(tmp_path / "gpu.pfn")
    assert (fitted.device_, loaded.device_, loaded.engine_) == ("cuda", "cpu", "native")
    assert_same(loaded.predict_proba(X), fitted.predict_proba(X))


def test_the_header_is_as_documented(saved):
    content = saved.read_bytes()
    expected = (b"PFNRT-F\n", 4, zlib.crc32(content[16:]), len(content))
    assert struct.unpack_from("<8sIIQ", content) == expected


DAMAGE = [
    (lambda content: content[:-1], "cut short"),
    (lambda content: content[:11], "cut short"),
    (lambda content: b"", "cut short"),
    (lambda content: content[:5000] + bytes([content[5000] ^ 1]) + content[5001:], "altered"),
    (lambda content: content + b"\n", "altered"),
    (lambda content: content[:8] + b"\x09" + content[9:], "version 9, newer"),
    (lambda content: b"a,b\n1,2\n", "not a pfnrt"),
]


@pytest.mark.parametrize(("damage", "message"), DAMAGE)
def test_a_damaged_fitted_file_says_how(saved, damage, message):
    saved.write_bytes(damage(saved.read_bytes()))
    with pytest.raises(ValueError, match=f"churn.pfn.*{message}"):
        load(saved)


@pytest.mark.parametrize(("damage", "message"), DAMAGE)
def test_a_damaged_model_says_how(tmp_path, damage, message):
    weights = shutil.copytree(model_folder("compact"), tmp_path / "model") / "weights.bin"
    weights.write_bytes(damage(weights.read_bytes()))
    with pytest.raises(ValueError, match=f"weights.bin.*{message}"):
        TabPFNClassifier(weights.parent).fit(*blobs()[:2])


def sections_of(content):
    [count] = struct.unpack_from("<Q", content, 24)
    entries = struct.iter_unpack("<48sQQ", content[32 : 32 + 64 * count])
    return {name.rstrip(b"\0").decode(): range(start, start + n) for name, start, n in entries}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["tandem", "regression", "student", "compiled-regressor"])
def test_a_file_with_a_mended_checksum_is_refused_or_answers_in_numbers(name, tmp_path):
    load(FIXTURES / "v2" / f"{name}.pfn").save(path := tmp_path / "a.pfn")
    original, rng, refused = path.read_bytes(), np.random.default_rng(0), 0
    found = sections_of(original)
    places = [found[part] for part in ("notes", "task", "mix", "context", "part") if part in found]
    for _ in range(300):
        content, section = bytearray(original), places[rng.integers(len(places))]
        at = section[rng.integers(len(section))]
        if section is found["notes"]:
            content[at] ^= 1 << rng.integers(5)
        else:
            content[at : at + 2] = b"\xff\x7f"  # as a float's last bytes, a NaN
        content[12:16] = struct.pack("<I", zlib.crc32(content[16:]))
        path.write_bytes(content)
        try:
            opened = load(path)
            answer = opened.predict if "regress" in name else opened.predict_proba
            answers = answer(ROWS[:3])
        except ValueError:
            refused += 1
        else:
            assert np.isfinite(answers).all()
    assert 30 < refused < 290


def test_a_damaged_graph_is_a_value_error(tmp_path):
    folder = shutil.copytree(model_folder("compact"), tmp_path / "model")
    (folder / "query.onnx").write_bytes(b"not a graph")
    with pytest.raises(ValueError, match="graphs"):
        TabPFNClassifier(folder, engine="onnxruntime").fit(*blobs()[:2])


def test_a_failed_save_leaves_the_old_file_whole(saved):
    before, other = saved.read_bytes(), TabPFNClassifier().fit(*blobs()[:2])
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, limits[1]))  # as a full disk would
    try:
        with pytest.raises(OSError, match=r"churn\.pfn"):
            other.save(saved)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


def test_saving_again_keeps_a_private_file_private(saved):
    saved.chmod(0o600)
    load(saved).save(saved)
    assert saved.stat().st_mode & 0o777 == 0o600


def test_saving_does_not_replace_a_pipe(saved, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(OSError, match="pipe"):
        load(saved).save(tmp_path / "pipe")
    assert (tmp_path / "pipe").is_fifo()


def test_a_missing_file_is_an_os_error(tmp_path):
    with pytest.raises(FileNotFoundError):
        load(tmp_path / "none.pfn")


@pytest.mark.parametrize("engine", ["native", "onnxruntime"])
def test_a_fit_that_is_opened_in_another_precision_is_saved_in_it(engine, tmp_path):
    X, y, X_test, _ = blobs(100)
    TabPFNClassifier(engine=engine, precision="float32").fit(X, y).save(tmp_path / "wide.pfn")
    narrow = Predictor(tmp_path / "wide.pfn", precision="int8")
    narrow.save(tmp_path / "narrow.pfn")
    for opened in (Predictor(tmp_path / "narrow.pfn"), load(tmp_path / "narrow.pfn").predictor_):
        assert opened.placement.precision == "int8"
        assert_same(opened.predict_proba(X_test), narrow.predict_proba(X_test))
