import ctypes
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

import pfnrt
from pfnrt.compiler.student import plan
from tests.support.students import QUICK, exact_shapley, orders

pytestmark = pytest.mark.filterwarnings("ignore:Column", "ignore:The student")
X, RETURNED, AMOUNT = orders(400)
X = X.drop(columns="remark").assign(constant=1)


@pytest.fixture(scope="module")
def teachers():
    """Each with the place of its explained answer."""
    grades = np.array(["low", "mid", "top"])[np.digitize(AMOUNT, [105, 125])]
    return {
        "binary": (pfnrt.TabPFNClassifier(positive="kept").fit(X, RETURNED), 0),
        "a rare class": (pfnrt.TabPFNClassifier().fit(X, np.quantile(AMOUNT, 0.94) < AMOUNT), 1),
        "three classes": (pfnrt.TabPFNClassifier(positive="mid").fit(X, grades), 1),
        "amounts": (pfnrt.TabPFNRegressor().fit(X, np.exp(AMOUNT / 25)), 0),
    }


@pytest.fixture(scope="module")
def fast(teachers):
    return pfnrt.compile(teachers["binary"][0], **QUICK)


# The narrow student's walks take a column at a time, and the wider ones' several or all at once.
@pytest.mark.parametrize(("width", "largest_error"), [(32, 0.1), (96, 0.2), (192, 0.35)])
@pytest.mark.parametrize("task", ["binary", "a rare class", "three classes", "amounts"])
def test_reasons_add_up_and_are_near_exact_shapley_values(
    teachers, task, width, largest_error, monkeypatch
):
    monkeypatch.setattr(plan, "SHAPES", [(width, 2)])
    teacher, answer = teachers[task]
    fast, rows = pfnrt.compile(teacher, time_budget=0.1), X[:40]
    reasons = fast.reasons(rows)
    total = fast.info["reasons_base"] + reasons.sum(axis=1)
    np.testing.assert_allclose(total, fast.answers(rows)[:, answer], rtol=1e-12, atol=1e-12)
    assert not reasons[:, fast.columns.index("constant")].any()

    exact = np.array([exact_shapley(fast, row, answer) for row in fast.features(rows)])
    assert np.abs(reasons - exact).sum() < largest_error * np.abs(exact).sum()
    assert np.mean(np.abs(reasons).argmax(axis=1) == np.abs(exact).argmax(axis=1)) >= 0.9


def test_the_reasons_of_a_sum_are_its_terms():
    table = np.random.default_rng(0).normal(size=(300, 20))
    slopes = np.linspace(-2, 2, 20)
    fast = pfnrt.compile(LinearRegression().fit(table, table @ slopes + 50), table, **QUICK)
    terms = slopes * (table - table.mean(axis=0))
    assert np.abs(fast.reasons(table) - terms).mean() < 0.06
    assert fast.info["reasons_base"] == pytest.approx(50 + table.mean(axis=0) @ slopes, abs=0.3)


def test_a_row_gets_the_same_reasons_in_any_batch_form_and_thread(fast):
    expected = fast.reasons(X)
    assert expected.shape == X.shape and fast.reasons(X[:0]).shape == (0, X.shape[1])
    with ThreadPoolExecutor(4) as pool:
        alone = np.vstack(list(pool.map(fast.reasons, X.to_dict("records"))))
    assert (alone == expected).all()
    assert (fast.reasons(X[X.columns[::-1]][7:]) == expected[7:]).all()


def test_c_gives_the_same_reasons(fast, tmp_path):
    fast.save(tmp_path / "fast.pfn")
    c, handle, size = ctypes.CDLL(pfnrt.get_library()), ctypes.c_void_p(), ctypes.c_size_t
    assert c.pfnrt_load(bytes(tmp_path / "fast.pfn"), None, ctypes.byref(handle)) == 0
    expected, base = fast.reasons(X[:3]), ctypes.c_double()
    texts = [None if pd.isna(cell) else str(cell).encode() for cell in X[:3].to_numpy().flat]
    coded = np.ascontiguousarray(fast.features(X[:3])[:, : X.shape[1]])
    for call, cells in [
        (c.pfnrt_reasons_text, (ctypes.c_char_p * len(texts))(*texts)),
        (c.pfnrt_reasons, coded.ctypes),
    ]:
        out = np.zeros_like(expected)
        assert call(handle, cells, *map(size, out.shape), out.ctypes, size(out.size - 1)) == 1
        assert call(handle, cells, *map(size, out.shape), out.ctypes, size(out.size)) == 0
        assert (out == expected).all()
    assert c.pfnrt_reasons_base(handle, ctypes.byref(base)) == 0
    c.pfnrt_classifier_free(handle)
    assert base.value == fast.info["reasons_base"]


def test_only_a_compiled_fit_has_reasons(teachers):
    predictor = teachers["binary"][0].predictor_
    assert predictor.info["reasons_base"] is None
    with pytest.raises(ValueError, match="Only a compiled fit"):
        predictor.reasons(X)
    constant = pfnrt.compile(pfnrt.TabPFNRegressor().fit(X, np.full(len(X), 7.5)))
    assert constant.info["reasons_base"] == 7.5 and not constant.reasons(X).any()
