"""Serves a .pfn file over HTTP: python service.py FILE.pfn [PORT]

It needs `pip install fastapi uvicorn`. POST a JSON record to /, or a list of records or of rows.
A record may omit its null fields.
"""

import json
import socket
import sys
from typing import Any

import uvicorn
from fastapi import FastAPI, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse

from pfnrt import Predictor

MOST_BYTES = 1_000_000


def answer(served: Predictor, body: bytes) -> dict[str, Any]:
    rows = json.loads(body)
    if not isinstance(rows, dict | list) or not rows:
        raise ValueError("Send a record, or a list of one or more")
    if not served.classes:  # a regression
        return {"predictions": served.predict(rows).tolist()}
    return {"classes": served.classes, "probabilities": served.predict_proba(rows).tolist()}


def make_app(path: str) -> FastAPI:
    served = Predictor(path, n_threads=1)  # opened once; the requests' threads share it
    app = FastAPI()

    @app.post("/")
    async def predict(request: Request) -> JSONResponse:
        body = b""
        async for chunk in request.stream():  # counted as it comes, since a header may be absent
            body += chunk
            if len(body) > MOST_BYTES:
                return JSONResponse({"error": f"Send at most {MOST_BYTES:,} bytes"}, 413)
        try:
            return JSONResponse(await run_in_threadpool(answer, served, body))
        except (ValueError, TypeError, RecursionError) as error:
            return JSONResponse({"error": str(error)}, 400)

    @app.get("/")
    def describe() -> dict[str, Any]:
        return {"columns": served.columns, "classes": served.classes, "unseen": served.unseen}

    return app


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    config = uvicorn.Config(make_app(sys.argv[1]), log_level="warning")
    port = int(sys.argv[2]) if len(sys.argv) == 3 else 8000
    with socket.create_server(("127.0.0.1", port)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each reply waits 40 ms
        print(f"Listening at http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
        uvicorn.Server(config).run([listener])
