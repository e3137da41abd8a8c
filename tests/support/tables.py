import numpy as np
import pandas as pd

PERIODS = "Y Y-MAR Q 2Q-JAN M 3M W W-WED W-SAT D B h min s ms us ns".split()  # noqa: SIM905


def blobs(rows=120, features=5, classes=3, seed=0, gap=1.5):
    """Training features, their labels, test features and theirs; `rows` of each."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(2 * rows) % classes)
    X = gap * rng.normal(size=(classes, features))[y] + rng.normal(size=(2 * rows, features))
    return X[:rows], y[:rows], X[rows:], y[rows:]


def customers(rows=160, seed=0):
    """A mixed table, and labels that depend on its numbers, categories and dates."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "spend": rng.lognormal(6.5, 1, rows).round(2),
            "plan": rng.choice(["basic", "plus", "pro", "équipe"], rows),
            "visits": rng.poisson(4, rows),
            "joined": pd.Timestamp("2021-01-01") + pd.to_timedelta(rng.integers(0, 900, rows), "D"),
            "active": rng.random(rows) < 0.6,
        }
    )
    score = np.log(frame.spend) - 6.5 + 2 * frame.plan.isin(["basic", "pro"]) - frame.active
    score += frame.joined.dt.year - 2022 + 0.3 * rng.normal(size=rows)
    frame.loc[rng.random(rows) < 0.1, "spend"] = np.nan
    frame.loc[rng.random(rows) < 0.1, "plan"] = None
    return frame, np.where(score > 0, "leaves", "stays")


def loans(rows, seed=0):
    """About one in fifteen goes bad, mostly by its rate."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "rate": rng.uniform(3, 24, rows).round(2),
            "income": rng.lognormal(10.6, 0.6, rows).round(),
            "age": rng.integers(18, 75, rows),
            "region": rng.choice(["north", "south", "east"], rows),
        }
    )
    risk = 0.2 * frame.rate - np.log(frame.income / 40_000) + rng.logistic(size=rows)
    frame.loc[rng.random(rows) < 0.08, "income"] = np.nan
    return frame, pd.Series(np.where(risk > 6, "bad", "good"), name="outcome")


def assert_same(actual, expected, tolerance=1e-5):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance)


def rows_of(X, y, groups=None):
    """As the steps of a fit take a classifier's table."""
    from pfnrt.fitting.rows import distinct_rows
    from pfnrt.fitting.tasks import Classification

    classes = np.arange(y.max() + 1)
    task = Classification(y.astype(int), [*map(str, classes)], np.ones(len(classes)))
    return distinct_rows(X, task, np.ones(len(y)), groups)


def seconds(moments):
    return (pd.Series(moments) - pd.Timestamp(0)).dt.total_seconds()


def periods(frequency):
    """From before 1970, with a gap."""
    early = pd.period_range("1969-12-17", periods=20, freq=frequency)
    return pd.Series([*early, *pd.period_range("2024-02-27", periods=9, freq=frequency), None])
