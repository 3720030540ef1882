"""The hub's operations."""

from clew.service.opening import OpenHub


class Reports:
    def __init__(self, hub: OpenHub) -> None:
        self._hub = hub
