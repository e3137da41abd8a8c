"""The routes under /models, which take and give plain JSON."""

import asyncio
from functools import partial
from typing import Any

import msgspec
import numpy as np
from starlette.requests import Request
from starlette.responses import Response

from pfnrt.server.batching import Options
from pfnrt.server.catalogue import Catalogue
from pfnrt.server.messages import Cell, Refusal, check_rows, json_reply, parse_leniently, read_body
from pfnrt.server.model import Model
from pfnrt.support.parameters import quantile_levels
from pfnrt.tables.cells import CellError

MAX_QUANTILES = 100
SWITCH = {"true": True, "1": True, "false": False, "0": False}
DECODER = msgspec.json.Decoder(dict[str, Cell] | list[dict[str, Cell]])


def _parse_records(body: bytearray) -> list[dict[str, Any]]:
    try:
        found, is_checked = DECODER.decode(body), True
    except (msgspec.DecodeError, UnicodeDecodeError):  # its message names no column
        found, is_checked = parse_leniently(body), False
    records = found if isinstance(found, list) else [found]
    check_rows(len(records))
    for row, record in enumerate([] if is_checked else records):
        if not isinstance(record, dict):
            raise CellError("Expected a record: a JSON object with the columns for keys", row)
        if nested := [name for name, cell in record.items() if isinstance(cell, list | dict)]:
            raise CellError(f"Column {nested[0]!r} has a nested value, not a single one", row)
    return records


def _quantiles(text: str, model: Model) -> tuple[float, ...]:
    if not model.info["has_quantiles"]:
        raise Refusal(400, "This model has no quantiles")
    try:
        levels = quantile_levels([float(level) for level in text.split(",")])
    except ValueError:
        raise Refusal(400, "quantiles must be numbers between 0 and 1, such as 0.1,0.9") from None
    if len(levels) > MAX_QUANTILES:
        raise Refusal(400, f"Ask for at most {MAX_QUANTILES} quantiles")
    task = model.predictor.stored.task
    try:  # only the task knows how far its quantiles reach, and a shared pass must not find out
        task.quantiles(np.zeros(task.width, np.float32), levels)
    except ValueError as error:
        raise Refusal(400, str(error)) from None
    return tuple(levels)


def _options(request: Request, model: Model) -> Options:
    if not request.scope["query_string"]:
        return Options()
    query = request.query_params
    if unknown := query.keys() - Options._fields:
        raise Refusal(400, f"The options are quantiles and reasons, not {min(unknown)!r}")
    reasons = SWITCH.get(query.get("reasons", "false").lower())
    if reasons is None:
        raise Refusal(400, "reasons must be true or false")
    if reasons and model.info["reasons_base"] is None:
        raise Refusal(400, "Only a compiled model has reasons: see pfnrt compile")
    levels = query.getlist("quantiles")
    return Options(_quantiles(",".join(levels), model) if levels else (), reasons)


async def predict(model: Model, request: Request) -> Response:
    body = await read_body(request)
    options = _options(request, model)
    results = await model.answer(partial(_parse_records, body), len(body), options)
    reply: dict[str, Any] = {"model": model.name, "sha256": model.sha256}
    if not model.predictor.is_regression:
        reply["classes"] = model.info["classes"]
    if options.reasons:
        reply.update(columns=model.info["columns"], reasons_base=model.info["reasons_base"])
    return json_reply(reply | {key: values.tolist() for key, values in results.items()})


def list_models(catalogue: Catalogue) -> dict[str, Any]:
    models = [model for _, model in sorted(catalogue.models.copy().items())]
    return {"models": [model.identity | {"task": model.info["task"]} for model in models]}


async def drift(model: Model, request: Request) -> Response:
    if not model.info["has_summary"]:
        raise Refusal(404, "This file is too old to watch for drift. Fit or compile it again")
    return json_reply(await asyncio.to_thread(model.drift.report))
