"""The paper's recipe and every CPU engine, against the reference and SciPy."""

import os

import numpy as np
import pytest
from scipy import stats
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split

from pfnrt import TabPFNClassifier, _runtime, compat
from tests.support import reference
from tests.support.engines import TRITON_DEVICE, record, skip_unless_usable
from tests.support.tables import assert_same, blobs

CLASSES, FEATURES = 3, 6
SETTINGS = {
    "all members": {"N_ensemble_configurations": 2 * CLASSES * FEATURES},
    "all plain members": {
        "N_ensemble_configurations": CLASSES * FEATURES,
        "no_preprocess_mode": True,
    },
    "no shifts": {
        "N_ensemble_configurations": 2,
        "feature_shift_decoder": False,
        "multiclass_decoder": "",
    },
}


pytestmark = pytest.mark.filterwarnings("ignore:torch.utils.checkpoint")


def awkward_table():
    X, y, X_test, _ = blobs(300, FEATURES, CLASSES)
    both = np.vstack([X, X_test])
    rng = np.random.default_rng(1)
    both[:, 0] = np.exp(both[:, 0])
    both[:, 1] = rng.normal(size=600) + 400 * (np.arange(600) % 150 == 0)  # lambda reaches a bound
    both[:, 2] = np.where(rng.random(600) < 0.15, np.nan, both[:, 2])
    both[5, 3], both[310, 4] = 40, -60
    return both[:300], y, both[300:350]


@pytest.fixture(scope="module", params=SETTINGS)
def case(request, checkpoint):
    X, y, X_test = awkward_table()
    options = SETTINGS[request.param]
    oracle = reference.classifier(checkpoint.parents[1], **options).fit(X, y)
    expected = reference.predict_proba(oracle, X_test)
    assert expected.std(axis=0).min() > 0.005
    return options, expected


@pytest.mark.parametrize("instruction_set", _runtime.instruction_sets())
def test_native_engine_matches_the_reference(case, paper_model, instruction_set, monkeypatch):
    monkeypatch.setenv("PFNRT_ISA", instruction_set)
    options, expected = case
    X, y, X_test = awkward_table()
    ours = compat.TabPFNClassifier(**options, model=paper_model).fit(X, y)
    assert_same(ours.predict_proba(X_test), expected, 1e-4)


@pytest.mark.usefixtures("quick_interpreter")
@pytest.mark.parametrize(
    ("engine", "device"),
    [("onnxruntime", "cpu"), ("onnxruntime", "cuda"), ("triton", TRITON_DEVICE)],
)
def test_python_engines_match_the_reference(case, paper_model, engine, device):
    options, expected = case
    X, y, X_test = awkward_table()
    members = options["N_ensemble_configurations"]
    if (engine, device) == ("triton", "cpu") and members > 2:
        pytest.skip("the interpreter would take minutes; test_triton.py covers shifted members")
    skip_unless_usable(engine, device)
    ours = compat.VariedClassifier(paper_model, members, device, engine, "float32")
    shifts = "multiclass_decoder" not in options
    plain = "no_preprocess_mode" in options
    ours.vary(class_shifts=shifts, feature_shifts=shifts, alternates=not plain).fit(X, y)
    assert (ours.engine_, ours.device_) == (engine, device)
    assert_same(ours.predict_proba(X_test), expected, 1e-4)


def test_onnx_runtime_fills_a_context_in_steps_and_groups():
    X, y, X_test, _ = blobs(400)  # two members a step, and ten a group
    fits = [TabPFNClassifier("compact", 11, "cpu", name) for name in ("onnxruntime", "native")]
    assert_same(*(fit.fit(X, y).predict_proba(X_test[:9]) for fit in fits), 1e-4)


def test_compat_returns_the_reference_logits_and_winners(checkpoint, paper_model):
    X, y, X_test = awkward_table()
    y = np.array(["b", "c", "a"])[y]
    oracle = reference.classifier(checkpoint.parents[1], **SETTINGS["no shifts"]).fit(X, y)
    ours = compat.TabPFNClassifier(**SETTINGS["no shifts"], model=paper_model).fit(X, y, True)
    logits = reference.predict_proba(oracle, X_test, return_logits=True)
    assert_same(ours.predict_proba(X_test, return_logits=True), logits, 1e-3)
    labels, confidence = ours.predict(X_test, return_winning_probability=True)
    assert list(labels) == list(oracle.classes_[logits.argmax(axis=1)])
    assert_same(confidence, ours.predict_proba(X_test).max(axis=1))


def test_compat_reads_a_checkpoint_under_base_path(checkpoint, paper_model):
    X, y, X_test, _ = blobs()
    ours = compat.TabPFNClassifier(base_path=checkpoint.parents[1]).fit(X, y)
    expected = compat.TabPFNClassifier(model=paper_model).fit(X, y).predict_proba(X_test)
    assert_same(ours.predict_proba(X_test), expected)


@pytest.mark.parametrize(
    "options", [{"no_grad": False}, {"only_inference": False}, {"model_string": "_other"}]
)
def test_compat_says_why_it_refuses_an_argument(options):
    with pytest.raises(ValueError, match=f"{next(iter(options))}.* is not supported: "):
        compat.TabPFNClassifier(**options, model="compact").fit(*blobs()[:2])


def test_compat_refuses_to_normalise_with_test_rows():
    X, y, *_ = blobs()
    with pytest.raises(ValueError, match="normalize_with_test"):
        compat.TabPFNClassifier(model="compact").fit(X, y).predict(X, normalize_with_test=True)


def test_members_are_distinct_left_rotations_in_plain_and_power_pairs(paper_model):
    X, y, X_test, _ = blobs(40, 4, 3)
    rows = record(TabPFNClassifier(paper_model, 1000).fit(X, y), X_test)[0].training
    assert len(rows) == 2 * 3 * 4
    plain = (X - X.mean(0)) / (X.std(0, ddof=1) + 1e-6) * 25
    shifts = set()
    for member, power in zip(rows[::2], rows[1::2], strict=True):
        [f] = [f for f in range(4) if np.allclose(member[:, :4], np.roll(plain, -f, 1), atol=1e-4)]
        [c] = [c for c in range(3) if (member[:, 100] == (y + c) % 3).all()]
        assert (power[:, 100] == member[:, 100]).all()
        assert not member[:, 4:100].any()
        shifts.add((c, f))
    assert len(shifts) == 12


@pytest.mark.parametrize("skew", [-1.0, 0.01, 0.5, 1.0])
def test_power_members_match_scipy(paper_model, skew):
    x = np.sign(skew) * np.exp(abs(skew) * np.random.default_rng(0).normal(size=(80, 1)))
    classifier = TabPFNClassifier(paper_model, 2).fit(x, np.arange(80) % 2)
    expected = stats.zscore(stats.yeojohnson((x[:, 0] - x.mean()) / (x.std(ddof=1) + 1e-6))[0])
    assert_same(record(classifier, x)[0].training[1, :, 0] / 100, expected)


@pytest.mark.skipif(not os.environ.get("PFNRT_TEST_PUBLISHED"), reason="downloads 100 MB")
def test_published_weights_give_the_known_accuracy():
    data = load_breast_cancer(return_X_y=True)
    X, X_test, y, y_test = train_test_split(*data, test_size=0.33, random_state=42)
    correct = (TabPFNClassifier("tabpfn-v1", 32).fit(X, y).predict(X_test) == y_test).sum()
    assert abs(correct - 185) <= 1
