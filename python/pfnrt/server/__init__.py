"""The model server, as an ASGI application. It needs the `serve` extra."""

from pfnrt.server.app import App

__all__ = ["App"]
