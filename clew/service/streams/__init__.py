"""Streams: saved subscriptions that push to a webhook or an exchange, or keep a copy current."""

from clew.service.streams.operations import Status, Streams
from clew.service.streams.running import run_streams

__all__ = ["Status", "Streams", "run_streams"]
