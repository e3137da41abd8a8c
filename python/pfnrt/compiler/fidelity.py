"""How closely a student follows its teacher."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

POOR = 0.9  # of `explained`
FLOOR = 1e-6  # a teacher that varies less than this is a constant, and easy to follow


@dataclass(frozen=True)
class Fidelity:
    """Measured on `rows` invented rows that the student was not trained on.

    explained : the share of the teacher's variation that the student repeats. 1 is a perfect copy,
        and 0 no better than a constant. It is R² for a regression, and the same ratio of
        Kullback-Leibler divergences for probabilities.
    mean_error : the mean total variation distance of the probabilities, or the mean absolute
        difference of the predictions.
    agreement : the share of rows that get the same label; None for a regression.
    """

    rows: int
    explained: float
    mean_error: float
    agreement: float | None = None

    def __str__(self) -> str:
        if not self.rows:
            return "The teacher reads no column, so its one answer is copied."
        labels = "" if self.agreement is None else f", and {self.agreement:.1%} get the same label"
        return (
            f"On {self.rows:,} rows that it was not trained on, the student repeats "
            f"{self.explained:.2%} of its teacher's variation. Its answers differ by "
            f"{self.mean_error:.3g} on average{labels}."
        )


def log_softmax(logits: NDArray[np.floating]) -> NDArray[np.float64]:
    shifted = logits.astype(np.float64) - logits.max(axis=1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))


def of_logits(teacher: NDArray[np.float32], student: NDArray[np.float32]) -> Fidelity:
    taught, learnt = log_softmax(teacher), log_softmax(student)
    weights = np.exp(taught)
    constant = np.log(weights.mean(axis=0))
    missed = (weights * (taught - learnt)).sum(axis=1).mean()
    variation = (weights * (taught - constant)).sum(axis=1).mean()
    return Fidelity(
        len(teacher),
        float(1 - missed / max(variation, FLOOR)),
        float(np.abs(weights - np.exp(learnt)).sum(axis=1).mean() / 2),
        float(np.mean(teacher.argmax(axis=1) == student.argmax(axis=1))),
    )


def of_means(teacher: NDArray[np.float32], student: NDArray[np.float32], scale: float) -> Fidelity:
    """The means are standardised, and `scale` is their unit."""
    errors = student.astype(np.float64) - teacher
    explained = 1 - np.mean(errors**2) / max(float(teacher.var()), FLOOR)
    return Fidelity(len(teacher), float(explained), float(np.abs(errors).mean() * scale))
