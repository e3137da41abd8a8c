"""What a fit is, as `Predictor.info` gives it."""

from typing import Any

from pfnrt import _runtime
from pfnrt.models.licences import licence_by_name, licence_of
from pfnrt.predictor.notes import Notes
from pfnrt.tables.schema import Kind, Schema


def licence(fit: _runtime.Fit, notes: Notes) -> str:
    """Files from C, and from earlier releases, have none in their notes."""
    if fit.context:
        return licence_of(fit.context.model)
    name = notes.origin.get("model", notes.parameters.get("model"))
    return notes.origin.get("licence") or licence_by_name(name)


def _columns(schema: Schema) -> list[dict[str, Any]]:
    used = set(schema.only or ())
    return [
        {
            "name": column.name,
            "kind": column.kind.name.lower(),
            "levels": column.categories if column.kind == Kind.CATEGORY else None,
            "read": j in used,
        }
        for j, column in enumerate(schema.columns)
    ]


def describe(fit: _runtime.Fit, reasons_base: float | None) -> dict[str, Any]:
    notes = Notes.of(fit)  # read anew, so that the caller may change what it gets
    classes = notes.classes(fit.task.classes).tolist()
    unknown = dict.fromkeys(("target", "rows", "date", "version"))
    return {
        **(unknown | {"model": notes.parameters.get("model")} | notes.origin),
        "licence": licence(fit, notes),
        "task": "regression" if fit.task.is_regression else "classification",
        "classes": classes,
        "columns": fit.schema.names,
        "schema": _columns(Schema.of(fit.schema)),
        "positive": classes[fit.decision.positive] if classes else None,
        "threshold": fit.decision.threshold,
        "has_summary": fit.summary is not None,
        "has_quantiles": fit.task.is_regression and fit.task.has_quantiles,
        "fidelity": notes.extra.get("fidelity"),
        "monotone": notes.extra.get("monotone"),
        "reasons_base": reasons_base,
        "metadata": notes.metadata,
    }
