"""The few rows that a compiled fit keeps, for reasons and explanations to compare with."""

from collections.abc import Callable

import numpy as np

from pfnrt.compiler.sampling.slots import Slots
from pfnrt.compiler.sampling.values import Floats
from pfnrt.support.statistics import mid_ranks

ROWS, POOL_ROWS, TRIES = 32, 4096, 32


def _centred_ranks(values: Floats) -> Floats:
    """Doubled, so that they are whole where equal values share one."""
    return np.rint((2 * mid_ranks(values)[0] - 1) * len(values))


def choose_background(
    pool: Floats, slots: Slots, misfit: Callable[[Floats], float], rng: np.random.Generator
) -> Floats:
    """Each column has evenly spaced quantiles of the invented `pool`, so that few stand for it.

    They are dealt to rows by a normal copula, which keeps the columns' correlations and no row of
    the pool. Of several deals, that with the least `misfit` is kept.
    """
    columns = pool[:, : slots.columns]
    middles = ((np.arange(ROWS) + 0.5) * len(pool) / ROWS).astype(int)
    quantile_rows = np.argsort(columns, axis=0, kind="stable")[middles]
    # Whole numbers multiply exactly, so the result does not depend on the BLAS or its threads.
    centred = np.apply_along_axis(_centred_ranks, 0, columns)

    def deal() -> Floats:
        draws = rng.choice([-1.0, 1.0], (ROWS, len(pool))) @ centred
        ranks = np.argsort(np.argsort(draws, axis=0, kind="stable"), axis=0)
        picks = np.take_along_axis(quantile_rows, ranks, axis=0)
        return np.take_along_axis(pool, picks[:, slots.owners], axis=0)

    return min((deal() for _ in range(TRIES)), key=misfit)
