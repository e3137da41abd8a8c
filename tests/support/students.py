from math import comb

import numpy as np
import onnxruntime
import pandas as pd

QUICK = {"time_budget": 0.3}
WORDS = "the a box was late fine good broken as described very colour fit quick slow café".split()  # noqa: SIM905


def orders(rows, shops=30):
    """A frame with every kind of column, whether each order came back, and what it cost."""
    rng = np.random.default_rng(0)
    seconds = pd.to_timedelta(rng.integers(0, 700 * 86_400, rows), unit="s")
    shop = rng.integers(0, shops, rows)
    frame = pd.DataFrame(
        {
            "price": np.where(rng.random(rows) < 0.1, np.nan, rng.lognormal(3, 1, rows)),
            "weight": rng.normal(size=rows),
            "items": rng.integers(1, 5, rows),
            "size": rng.choice(np.array(["Small", "Medium", "Large", None]), rows),
            "shop": [f"shop {number}" for number in shop],
            "placed": pd.Timestamp("2023-01-01") + seconds,
            "remark": [" ".join(rng.choice(WORDS, rng.integers(4, 10))) for _ in range(rows)],
        }
    )
    effect = (
        1.5 * frame["weight"]
        + np.log(frame["price"].fillna(60) / 20)
        + 2 * (frame["size"] == "Small")
        + 2 * frame["remark"].str.contains("broken")
        + (frame["placed"].dt.hour < 8)
        + shop % 2
    ).to_numpy(float)
    returned = np.where(effect + rng.logistic(size=rows) > 1.5, "returned", "kept")
    return frame, returned, 100 + 10 * effect + 5 * rng.normal(size=rows)


def exact_shapley(model, row, answer):
    """From every subset of the columns, against each of the model's background rows."""
    count, background = len(model.columns), model.stored.background
    is_member = np.arange(2**count)[:, None] >> np.arange(count) & 1 == 1
    mixed = np.where(is_member[:, None, model.schema.owners], row, background)
    answers = model.answers_for(mixed.reshape(-1, len(row)))[:, answer]
    worths = answers.reshape(len(is_member), -1).mean(axis=1, dtype=float)
    chances = np.array([1 / (count * comb(count - 1, size)) for size in range(count)])
    others = [np.flatnonzero(~is_member[:, j]) for j in range(count)]
    return [
        chances[is_member[o].sum(axis=1)] @ (worths[o + 2**j] - worths[o])
        for j, o in enumerate(others)
    ]


def run_onnx(path, table):
    """Each output by its name."""
    session, feed = onnxruntime.InferenceSession(path), {}
    for wanted in session.get_inputs():
        column = table[wanted.name]
        if wanted.type == "tensor(string)":
            cells = column.fillna("").to_numpy(object)
        elif column.dtype.kind == "M":
            cells = (column - pd.Timestamp(0)).dt.total_seconds().to_numpy()
        else:
            cells = column.to_numpy(float)
        feed[wanted.name] = cells[:, None]
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(None, feed), strict=True))
