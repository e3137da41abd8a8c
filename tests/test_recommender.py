import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.datasets import load_wine

from pfnrt import AutoClassifier, recommend
from pfnrt.automl import meta_features, recommender, text
from pfnrt.automl.candidate import PRIMITIVES, SLOTS
from pfnrt.automl.task import prepare
from tests.support.tables import assert_same, blobs, customers
from tools.recommender import dataset, search, training
from tools.recommender.network import Nodes


@pytest.fixture(scope="module")
def text_model():
    try:
        text.open_text_model(None)
    except OSError as error:
        pytest.skip(str(error))


def test_without_a_description_no_text_model_is_opened(monkeypatch):
    monkeypatch.setattr(text, "open_text_model", lambda _: pytest.fail("It was opened"))
    X, y = customers(300)
    assert recommend(X[:200], y[:200], " ").fit(X[:200], y[:200]).score(X[200:], y[200:]) > 0.8
    assert AutoClassifier(0.2).fit(X, y).score(X, y) > 0.8


def test_the_bundled_recommender_knows_every_primitive():
    chances = recommender.rank(prepare(*blobs()[:2], None, 3, 0), None, None).chances
    assert list(chances) == list(PRIMITIVES)
    for slot in SLOTS.values():
        assert sum(chances[primitive.name] for primitive in slot) == pytest.approx(1, abs=1e-5)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("rows", [4, 45])
def test_every_recommended_estimator_fits_a_table_with_a_rare_class(rows):
    X, y, *_ = blobs(rows)
    task = prepare(X, [9, *y[1:]], None, 3, 0)
    ranked = recommender.rank(task, None, None)
    assert len(ranked.searchable()) > 10
    for name in ranked.searchable():
        fitted = ranked.whole(name).build(seed=0).fit(task.dense, task.labels)
        assert fitted.predict_proba(task.dense).shape == (rows, len(task.classes))


def test_embeddings_follow_meaning(text_model):
    heart, cardiac, shares = map(
        text.embed, ["Patients with heart disease", "Cardiac illness in a clinic", "Share prices"]
    )
    assert heart @ heart == pytest.approx(1, abs=1e-5)
    assert heart @ cardiac > heart @ shares + 0.3
    assert_same(text.embed("caf\udce9"), text.embed("caf"))
    assert_same(text.embed("wine " * 200), text.embed("wine " * 1_000_000))


def test_a_description_is_enough_and_matters(text_model):
    X, y = load_wine(return_X_y=True)
    pipeline = recommend(description="Chemical measurements of wines from three growers")
    assert pipeline.fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.85

    def chances(words):
        return np.array([*recommender.rank(None, words, None).chances.values()])

    heart = chances("Patients with heart disease, their age, blood pressure and cholesterol")
    reworded = chances("Age, cholesterol and blood pressure of people with a cardiac illness")
    chess = chances("Positions of chess endgames, and whether white wins")
    assert abs(heart - chess).sum() > max(0.05, 2 * abs(heart - reworded).sum())
    assert AutoClassifier(0.3).fit(X[::2], y[::2], "Wines").score(X[1::2], y[1::2]) > 0.9


def test_recommend_says_what_it_needs():
    with pytest.raises(ValueError, match="a description, or both"):
        recommend()
    with pytest.raises(ValueError, match="description="):
        recommend("Wines")
    with pytest.raises(ValueError, match="must be text"):
        recommend(description=3)


def test_meta_features_count_the_whole_table():
    found = meta_features.meta_features(prepare(*blobs(5000, 7, 4)[:2], None, 3, 0))
    assert found.shape == (meta_features.COUNT,)
    assert_same(np.exp(found[:4]), [5000, 7, 7, 4], 0.01)


def test_training_finds_a_planted_rule_and_the_export_equals_torch(tmp_path, monkeypatch):
    monkeypatch.setattr(training, "STEPS", 150)
    torch.manual_seed(0)
    primitives = torch.nn.functional.normalize(torch.randn(len(PRIMITIVES), text.WIDTH))
    sides = torch.arange(80) % 2
    meta = torch.randn(80, meta_features.COUNT) + sides[:, None]
    nodes = Nodes(0.05 * torch.randn(80, text.WIDTH), meta, torch.zeros(80, 3 * text.WIDTH))
    best, regrets = len(PRIMITIVES) - 1 - sides, torch.full((80, len(PRIMITIVES)), 0.1)
    regrets[range(80), best] = 0
    known, new, first = (
        nodes[torch.arange(60)],
        nodes[torch.arange(60, 80)],
        dataset.SLOT_STARTS[-1],
    )
    network = training.train(known, regrets[:60], primitives)
    chances = network(known, new.text, new.meta, torch.ones(1, 2)).exp()
    assert (first + chances[:, first:].argmax(1) == best[60:]).float().mean() > 0.85

    training.export(network, known, {}, tmp_path / "a.onnx")
    inputs = {"text": new.text[3:4], "meta": new.meta[3:4], "present": torch.ones(1, 2)}
    exported = text.open_session(tmp_path / "a.onnx").run(
        None, {k: v.numpy() for k, v in inputs.items()}
    )
    assert_same(exported[0], chances[3:4])


def test_the_search_resumes_and_test_tables_stay_out_of_training(tmp_path, monkeypatch):
    few = [PRIMITIVES[name] for name in ("PFN", "LDA", "decision tree")]
    monkeypatch.setattr(search, "ESTIMATORS", few)
    monkeypatch.setattr(search, "SLOTS", {slot: names[:2] for slot, names in SLOTS.items()})
    monkeypatch.setattr(dataset, "embed", lambda _: np.ones(text.WIDTH, np.float32))
    (folder := tmp_path / "tables").mkdir()
    for seed, name in enumerate(["known", "held"]):
        X, y, *_ = blobs(60, seed=seed)
        pd.DataFrame(X).assign(target=y).to_csv(folder / f"{name}.csv", index=False)
    (folder / "index.csv").write_text("name,description,automl_paper_test\nknown,a,0\nheld,b,1\n")
    path = tmp_path / "scores.csv"
    search.search(folder, path, 1)
    first = path.read_text()
    search.search(folder, path, 3)
    assert path.read_text().startswith(first)
    assert search.read_scores(path).groupby("round").size().tolist() == [6, 4, 4]
    assert dataset.read_meta_dataset(folder, path).tables == ["known"]
