"""A hub's indexes on a search server, and the alias that tells everyone which of them is in use.

An index is called PREFIX.KIND.RANDOM, and no name is used twice. Writes go to an alias of its own, which
goes when it does, so a writer that stalled through a rebuild cannot bring the old data back.
"""

import secrets
from contextlib import suppress

from clew.model.errors import InputError, StorageError
from clew.stores.search.cluster import Cluster, Json, RefusedError
from clew.stores.search.documents import FORMAT, PROPERTIES, SETTINGS

STORE, REPLICA = "store", "replica"


def writable(index: str) -> str:
    return f"{index}.writes"


class Indexes:
    def __init__(self, cluster: Cluster, hub: str) -> None:
        self._cluster, self._hub = cluster, hub
        self._checked: str | None = None

    def is_usable(self, index: str) -> bool:
        """False if it has gone, or is of an older format. Raises if it is not this hub's to use."""
        if index != self._checked:
            stamp = self._stamps(index).get(index)
            if stamp is None or self._format(stamp) < FORMAT:
                return False
            self._checked = index
        return True

    def create(self, kind: str, *, in_use: bool = False) -> str:
        """Of two that are both to be in use, the server refuses the second."""
        prefix = self._cluster.prefix
        index = f"{prefix}.{kind}.{secrets.token_hex(8)}"
        aliases: Json = {writable(index): {}} | ({prefix: {"is_write_index": True}} if in_use else {})
        mappings = {"_meta": {"hub": self._hub, "format": FORMAT}, "dynamic": False, "properties": PROPERTIES}
        self._cluster.request("PUT", index, {"settings": SETTINGS, "mappings": mappings, "aliases": aliases})
        return index

    def in_use(self) -> list[str]:
        """One index, or none. Raises if it is not this hub's to replace."""
        stamps = self._stamps(self._cluster.prefix)
        for stamp in stamps.values():
            self._format(stamp)
        return list(stamps)

    def use(self, index: str) -> None:
        """Moves the alias and deletes the index that had it, in one step."""
        actions: list[Json] = [{"remove_index": {"index": old}} for old in self.in_use()]
        actions.append({"add": {"index": index, "alias": self._cluster.prefix, "is_write_index": True}})
        self._cluster.request("POST", "_aliases", {"actions": actions})

    def remove_unused(self, kind: str = "*") -> None:
        """Such as a process left when it was killed."""
        # In this order, an index that comes into use meanwhile is spared.
        stamps, in_use = self._stamps(f"{self._cluster.prefix}.{kind}.*"), self.in_use()
        for index, stamp in stamps.items():
            if stamp.get("hub") == self._hub and index not in in_use:
                self.remove(index)

    def abandon(self, index: str) -> None:
        """Removes it unless it has come into use. If the server is down, the next rebuild will."""
        with suppress(StorageError):
            if index not in self._stamps(self._cluster.prefix):
                self.remove(index)

    def remove(self, index: str) -> None:
        self._cluster.request("DELETE", index, ignore_unavailable="true")

    def _stamps(self, names: str) -> dict[str, Json]:
        try:
            found = self._cluster.request("GET", f"{names}/_mapping", short=True)
        except RefusedError as refusal:
            if refusal.index_is_missing:
                return {}
            raise
        return {index: held["mappings"].get("_meta", {}) for index, held in found.items()}

    def _format(self, stamp: Json) -> int:
        server = self._cluster.server
        if stamp.get("hub") != self._hub:
            whose = "another hub" if "hub" in stamp else "another program"
            raise InputError(f"{server} holds the data of {whose}. End the search URL in another name.")
        if stamp["format"] > FORMAT:
            raise InputError(f"{server} was written by a newer Clew. Upgrade this one.")
        return int(stamp["format"])
