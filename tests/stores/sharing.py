"""Places for a shared columnar store."""

import hashlib
import secrets
from contextlib import closing, contextmanager

import pytest

from clew.stores import Owner, on_server
from clew.stores.columnar import manifests
from clew.stores.columnar.objects import objects_at
from tests.servers.s3 import s3_url

PLACES = ["volume", pytest.param("s3", marks=pytest.mark.servers)]


def shared(url, hub="ours"):
    return on_server(
        "columnar", url, Owner(hub, lambda name: hashlib.sha256(f"{hub}/{name}".encode()).digest())
    )


def place_of(request, tmp_path):
    return s3_url(request.getfixturevalue("s3")) if request.param == "s3" else tmp_path.as_uri()


@contextmanager
def beneath(url):
    """A new path under a URL, which is emptied afterwards."""
    start, mark, options = url.partition("?")
    own = f"{start.rstrip('/')}/test{secrets.token_hex(4)}{mark}{options}"
    try:
        yield own
    finally:
        with closing(objects_at(own)) as objects:
            folders = manifests.MANIFESTS, manifests.SEGMENTS, manifests.GENERATIONS
            objects.delete([manifests.OWNER, *(name for each in folders for name, _ in objects.listed(each))])
