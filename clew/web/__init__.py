"""The HTTP server."""

from clew.web.app import create_app
from clew.web.server import serve

__all__ = ["create_app", "serve"]
