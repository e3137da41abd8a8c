"""Tags, scripts without spaces, and the words that an ONNX file finds."""

from dataclasses import replace

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from onnx import TensorProto

from pfnrt import TabPFNClassifier
from pfnrt.compiler.onnx.graph import Graph
from pfnrt.compiler.onnx.words import UNSPACED, Words
from pfnrt.tables.frames import as_frame
from pfnrt.tables.inference import infer_schema
from pfnrt.tables.reading import training_features
from pfnrt.tables.schema import Column, Derivation, Derived, Kind, Schema
from pfnrt.tables.words import read_words

TAGS = [f"tag{number}" for number in range(14)]
LAO = ["ດີ", "ຫຼາຍ", "ລາຄາ", "ສົ່ງ", "ໄວ", "ຮ້ານ", "ສີ", "ນ້ຳ", "ເຂົ້າ", "ມື້ນີ້"]
# The first two have the same letters, so only their order tells them apart.
THAI = ["กลม", "มลก", "น้ำ", "ราคา", "ทำงาน", "ร้าน", "สวย", "ใหญ่"]


def texts_of(words, between, fewest, most, rows=400):
    rng = np.random.default_rng(0)
    chosen = [rng.permutation(words)[: rng.integers(fewest, most + 1)] for _ in range(rows)]
    return pd.DataFrame({"text": map(between.join, chosen)}), np.array(
        [words[0] in c for c in chosen]
    )


@pytest.mark.parametrize(
    "texts",
    [(TAGS, "|", 1, 3), (TAGS, ",", 2, 6), (TAGS, "; ", 1, 2), (THAI, "", 3, 6), (LAO, "", 4, 7)],
    ids=["bars", "commas", "semicolons", "Thai", "Lao"],
)
def test_a_word_is_learnt(texts):
    X, y = texts_of(*texts)
    model = TabPFNClassifier(n_estimators=1).fit(X[:300], y[:300])
    assert model.predictor_.schema.columns[0].kind == Kind.TEXT
    assert model.score(X[300:], y[300:]) > 0.95


@pytest.mark.parametrize("name", ["Town{0},S{1}", "นครพนม{0}"])
def test_names_of_places_stay_categories(name):
    X = pd.DataFrame({"place": [name.format(row % 70, row % 7) for row in range(400)]})
    assert infer_schema(as_frame(X), reads_words=True).columns[0].kind == Kind.CATEGORY


def test_an_earlier_fit_keeps_whole_runs_of_thai():
    frame, score = as_frame([["ราคา สวย"]]), Derived(Derivation.WORD_SCORE, 0, [5.0], 0.0)
    earlier = Column("text", Kind.TEXT, ["ราคา"])
    assert training_features(Schema([earlier], [score]), frame).tolist() == [[2, 5]]
    later = replace(earlier, splits_letters=True)
    assert training_features(Schema([later], [score]), frame).tolist() == [[7, 0]]


@pytest.mark.parametrize(
    "words",
    [
        [
            "maßstab",
            "großmaßstäblich",
            "schlosssee",
            "fluß",
            "fluss",
            "Straße",
            "WIFI",
            "café",
            "5µm",
            "καλός",
            "σας",
        ],
        ["ありがとう", "パン", "満足", "ｶﾞｽ", "좋아요", "ok"],
        [*THAI, *LAO, "ok"],
    ],
    ids=["folded", "Japanese", "Thai"],
)
@pytest.mark.parametrize("between", [" ", "|", ", ", ";"])
def test_onnx_finds_the_runtimes_words(words, between):
    texts = [*texts_of(words, between, 1, 6, 60)[0]["text"], "", "NA", "|", "unheard of"]
    frame = as_frame(np.array(texts, object)[:, None])
    vocabulary = read_words(frame.column(0).pick(np.arange(60))).vocabulary
    column = Column("text", Kind.TEXT, vocabulary, splits_letters=True)
    scores = np.random.default_rng(0).normal(size=len(vocabulary))
    schema = Schema([column], [Derived(Derivation.WORD_SCORE, 0, scores, 0.5)])

    graph = Graph({"text"})
    read = Words(graph, column, graph.input("text", TensorProto.STRING, ""))
    graph.output("all", graph("Concat", read.count, read.score(scores, 0.5), axis=1), float, 2, "")
    session = onnxruntime.InferenceSession(graph.model({}).SerializeToString())
    spaced = [[UNSPACED.sub(r" \g<0> ", text.replace("ｶﾞｽ", " ｶ ﾞ ｽ "))] for text in texts]
    expected = training_features(schema, frame)
    for rows in slice(None), slice(1), slice(60, 61), slice(0):
        found = session.run(None, {"text": np.array(spaced, object)[rows]})[0]
        np.testing.assert_allclose(found, expected[rows], atol=1e-9)
