"""The few rows that a compiled fit keeps, for reasons and explanations to compare with."""

import numpy as np

from pfnrt.compiler.sampling.synthetic import Sampler
from pfnrt.predictor.predictor import Predictor
from pfnrt.support.statistics import Floats, Indices, mid_ranks
from pfnrt.tables.anonymity import rounded_rows

ROWS, POOL_ROWS, TRIES = 32, 4096, 32


def _centred_ranks(values: Floats) -> Floats:
    """Doubled, so that they are whole where equal values share one."""
    return np.rint((2 * mid_ranks(values)[0] - 1) * len(values))


def choose_background(
    sampler: Sampler, student: Predictor, real_rows: Indices, rng: np.random.Generator
) -> Floats:
    """Each column has evenly spaced quantiles of a synthetic pool, so that few rows stand for it.

    They are dealt to rows by a normal copula, which keeps the columns' correlations and no row of
    the pool. Of several deals, the one is kept whose mean answer is nearest that of `real_rows`.
    """
    schema, real, weights = sampler.teacher.schema, sampler.teacher.real, sampler.teacher.weights
    answers = student.answers_for(real[real_rows])
    usual = np.average(answers, axis=0, weights=None if weights is None else weights[real_rows])
    pool = rounded_rows(schema, sampler.typical_rows(POOL_ROWS, weights).features, real)
    columns = pool[:, : len(schema.columns)]
    middles = ((np.arange(ROWS) + 0.5) * len(pool) / ROWS).astype(int)
    quantile_rows = np.argsort(columns, axis=0, kind="stable")[middles]
    # Whole numbers multiply exactly, so the result does not depend on the BLAS or its threads.
    centred = np.apply_along_axis(_centred_ranks, 0, columns)

    def deal() -> Floats:
        draws = rng.choice([-1.0, 1.0], (ROWS, len(pool))) @ centred
        ranks = np.argsort(np.argsort(draws, axis=0, kind="stable"), axis=0)
        picks = np.take_along_axis(quantile_rows, ranks, axis=0)
        return np.take_along_axis(pool, picks[:, schema.owners], axis=0)

    deals = (deal() for _ in range(TRIES))
    return min(deals, key=lambda rows: np.abs(student.answers_for(rows).mean(axis=0) - usual).sum())
