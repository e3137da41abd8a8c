"""What a fit is, as `Predictor.info` gives it."""

from typing import Any

from pfnrt import _runtime
from pfnrt.predictor.notes import Notes


def describe(fit: _runtime.Fit, reasons_base: float | None) -> dict[str, Any]:
    notes = Notes.of(fit)  # read anew, so that the caller may change what it gets
    classes = notes.classes(fit.task.classes).tolist()
    unknown = dict.fromkeys(("target", "rows", "date", "version"))
    return {
        **(unknown | {"model": notes.parameters.get("model")} | notes.origin),
        "task": "regression" if fit.task.is_regression else "classification",
        "classes": classes,
        "columns": fit.schema.names,
        "positive": classes[fit.decision.positive] if classes else None,
        "threshold": fit.decision.threshold,
        "has_summary": fit.summary is not None,
        "fidelity": notes.extra.get("fidelity"),
        "monotone": notes.extra.get("monotone"),
        "reasons_base": reasons_base,
        "metadata": notes.metadata,
    }
