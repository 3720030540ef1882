"""Streams: saved subscriptions that push to a webhook, or keep a table or a folder current."""

from clew.service.streams.operations import Status, Streams
from clew.service.streams.running import run_streams

__all__ = ["Status", "Streams", "run_streams"]
