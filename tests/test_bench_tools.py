import re
from xml.etree import ElementTree

import pytest

from bench import compare, publish, workloads
from pfnrt import TabPFNClassifier
from pfnrt.models.finding import model_folder, open_model
from pfnrt.networks import read_network
from tests.support.tables import assert_same


def test_a_slowdown_must_show_in_most_process_pairs():
    noisy, slow = [1.0, 1.4, 0.98, 1.3, 1.02], [1.2, 0.9, 1.18, 1.22, 1.19]
    pairs = [{"noisy": a, "slow": b} for a, b in zip(noisy, slow, strict=True)]
    assert compare.slower_cases(pairs) == ["slow"]


def test_results_replace_their_own_section_alone_and_reach_the_chart(tmp_path):
    before = publish.PAGE.read_text(encoding="utf-8")
    (page := tmp_path / "benchmarks.md").write_text(before, encoding="utf-8")
    entries = [
        {"name": name, "p50": seconds, "p99": seconds, "rounds": 3, "note": ""}
        for name, seconds in (("tabicl", 2.0), ("native", 0.004), ("native int8", 0.002))
    ]
    groups = dict.fromkeys(["TabICLv2: one row", "TabICLv2: fit and predict"], entries)
    publish.write_docs({"test_tabicl.py": groups}, page, tmp_path / "speed.svg")
    mark = "<!-- bench/test_tabicl.py -->"
    start, ours, end = page.read_text(encoding="utf-8").split(mark)
    assert "| native | 4 ms | 500× |" in ours
    assert "onnxruntime" not in ours
    assert [start, end] == before.split(mark)[::2]
    assert "500×" in ElementTree.parse(tmp_path / "speed.svg").getroot().itertext()


def test_the_readme_repeats_only_speeds_that_were_published():
    readme = (publish.DOCS.parent / "README.md").read_text(encoding="utf-8")
    speed = re.compile(r"[\d.,]+×")
    quoted = set(speed.findall(readme))
    assert quoted
    assert quoted <= set(speed.findall(publish.PAGE.read_text(encoding="utf-8")))


def test_the_torch_contender_answers_as_the_native_engine():
    X, y, X_test = workloads.table(40, 6, 10)
    folder = model_folder("compact")
    found = workloads.CachedTorch(folder, 2).fit(X, y).predict_proba(X_test)
    assert_same(found, TabPFNClassifier(folder, 2).fit(X, y).predict_proba(X_test), 1e-4)


@pytest.mark.parametrize(
    ("card", "model"), [("classifier", "tandem"), ("regressor", "tandem-regression")]
)
def test_a_card_gives_its_networks_true_size_and_training(card, model):
    text, opened = publish.PAGE.with_stem(card).read_text(encoding="utf-8"), open_model(model)
    parameters = sum(each.numel() for each in read_network(opened).parameters())
    tables = re.search(r"([\d,]+) synthetic tables", str(opened.section("origin"), "utf-8"))[1]
    assert f"{parameters:,} parameters" in text
    assert "{layers} layers of width {width}".format(**opened.sizes) in text
    assert tables in text
