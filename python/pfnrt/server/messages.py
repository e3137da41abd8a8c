"""Requests' bodies and their limits, and replies in JSON."""

import json
from typing import Any

import msgspec
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

MAX_BODY_BYTES = 8 * 2**20
MAX_ROWS = 10_000
MAX_EXTRA_KEYS = 1000  # in a record: each may be compared with every column, in case it is misspelt

Cell = None | bool | int | float | str


class Refusal(HTTPException):
    """A request that gets an error for a reply. Its message may quote a cell, so no log has it."""

    def reply(self) -> Response:
        body = json.dumps({"error": self.detail})  # which can escape a quoted lone surrogate
        return Response(body, self.status_code, self.headers, "application/json")


def json_reply(content: Any, status: int = 200) -> Response:
    """NaN and the infinities become null."""
    return Response(msgspec.json.encode(content), status, media_type="application/json")


def _check_size(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise Refusal(413, f"A request's body may have at most {MAX_BODY_BYTES:,} bytes")


def check_rows(rows: int) -> None:
    if rows > MAX_ROWS:
        raise Refusal(413, f"A request may have at most {MAX_ROWS:,} rows, but this has {rows:,}")


async def read_body(request: Request) -> bytearray:
    _check_size(int(request.headers.get("content-length", 0)))
    body = bytearray()
    async for chunk in request.stream():  # a chunked body states no length
        body += chunk
        _check_size(len(body))
    return body


def parse_leniently(body: bytearray) -> Any:
    """Slower than msgspec, but it takes the NaN that Python's clients write for a missing value."""
    try:
        return json.loads(body)
    except RecursionError:
        raise ValueError("The body is nested too deeply") from None
    except ValueError as error:
        raise ValueError(f"The body is not JSON: {error}") from None
