"""pfnrt serve"""

import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from pfnrt.support.extras import require_extra


def serve(
    path: Annotated[Path, Argument(help="A .pfn file, or a folder of them.")],
    host: Annotated[str, Option(help="Any but loopback needs PFNRT_API_KEY.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 takes a free one.")] = 8000,
    threads: Annotated[
        int | None, Option(min=1, help="For each worker. Default: its part of the CPUs.")
    ] = None,
    workers: Annotated[int, Option(min=1, help="Processes, each with all the models.")] = 1,
    no_auth: Annotated[
        bool, Option("--no-auth", help="Start on any address, even without PFNRT_API_KEY.")
    ] = False,
) -> None:
    """Answer over HTTP, in JSON and the Open Inference Protocol. Changed files are reloaded."""
    require_extra("serve", "Serving")
    from pfnrt.server.launch import launch

    api_key = os.environ.get("PFNRT_API_KEY", "").strip() or None
    launch(path, host, port, threads, workers, api_key, no_auth)
