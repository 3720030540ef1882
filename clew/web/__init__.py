"""The HTTP server."""

from clew.web.server import serve

__all__ = ["serve"]
