"""The routes, and what surrounds each: the API key, errors and counting."""

import hmac
import os
import time
import traceback
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import Any

from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route, Router
from starlette.types import Receive, Scope, Send

from pfnrt.server import inference, metrics, plain
from pfnrt.server.catalogue import Catalogue, log
from pfnrt.server.messages import Refusal, json_reply
from pfnrt.server.scrape import scrape

# It gets the model if its path names one, and otherwise the catalogue.
Handler = Callable[[Any, Request], Awaitable[Response]]

PAGE = Path(__file__).with_name("page.html")
CHALLENGE = {"WWW-Authenticate": "Bearer"}


async def page(catalogue: Catalogue, request: Request) -> Response:
    return HTMLResponse(PAGE.read_bytes())


def in_json(describe: Callable[[Any], object]) -> Handler:
    async def handler(subject: Any, request: Request) -> Response:
        return json_reply(describe(subject))

    return handler


PREDICTIONS = {"/models/{name}/predict": plain.predict, "/v2/models/{name}/infer": inference.infer}
HEALTH_CHECKS: dict[str, Handler] = {
    "/v2/health/live": in_json(lambda _: {"live": True}),
    "/v2/health/ready": inference.ready,
    "/v2/models/{name}/ready": in_json(lambda model: {"name": model.name, "ready": True}),
}
DESCRIPTIONS: dict[str, Handler] = {
    "/": page,
    "/metrics": scrape,
    "/models": in_json(plain.list_models),
    "/models/{name}": in_json(lambda model: model.identity | model.info),
    "/models/{name}/drift": plain.drift,
    "/v2": in_json(lambda _: inference.SERVER),
    "/v2/models/{name}": in_json(inference.describe_model),
}


class App:
    """An ASGI application that serves the .pfn file, or the folder of them, at `path`.

    It opens the models at once, and watches their files until `close()`. `threads` limits the CPU
    threads. With an `api_key`, every route but the health checks needs it as a bearer token.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        threads: int | None = None,
        api_key: str | None = None,
    ) -> None:
        if api_key == "":
            raise ValueError("api_key is empty. Pass None to ask for no key")
        self._api_key, self._catalogue = api_key, Catalogue(Path(path), threads)
        routes = []
        for address, handler in (PREDICTIONS | HEALTH_CHECKS | DESCRIPTIONS).items():
            method = "POST" if address in PREDICTIONS else "GET"
            endpoint = partial(self._reply, handler, address not in HEALTH_CHECKS)
            routes.append(Route(address, endpoint, methods=[method]))
        self._router = Router(routes)  # Starlette's middleware would outlast a compiled model

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._router(scope, receive, send)

    def close(self) -> None:
        self._catalogue.closed.set()

    def _has_key(self, request: Request) -> bool:
        if self._api_key is None:
            return True
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        is_right = hmac.compare_digest(token.strip().encode("latin-1"), self._api_key.encode())
        return is_right and scheme.lower() == "bearer"

    async def _reply(self, handler: Handler, needs_key: bool, request: Request) -> Response:
        start, name = time.perf_counter(), request.path_params.get("name")
        model = self._catalogue.models.get(name or "")
        try:
            if needs_key and not self._has_key(request):
                if handler is page:  # which holds no data, and asks for the key that browsers lack
                    return HTMLResponse(PAGE.read_bytes(), 401, CHALLENGE)
                raise Refusal(401, "Send the API key, as 'Authorization: Bearer KEY'", CHALLENGE)
            if name and not model:
                raise Refusal(404, f"There is no model {name!r}. GET /models lists them")
            response = await handler(model or self._catalogue, request)
        except Refusal as refusal:
            response = refusal.reply()
        except ClientDisconnect:
            response = Response(status_code=400)
        except Exception as error:  # its message may quote a cell, so only the caller gets that
            frames = "".join(traceback.format_tb(error.__traceback__))
            log.error("A request failed with a %s:\n%s", type(error).__name__, frames)
            response = Refusal(500, str(error) or type(error).__name__).reply()
        if request.method == "POST":
            label = model.name if model else metrics.NO_MODEL
            metrics.count_request(label, response.status_code, time.perf_counter() - start)
        return response
