"""An empty search store on each engine, for the tests of search."""

import os
import secrets
from contextlib import closing, contextmanager
from urllib.parse import urlsplit

import pytest

from clew.model.visibility import EVERYTHING
from clew.stores import Owner, on_server
from tests.stores.batches import embedded

GIVEN_URL = os.environ.get("TEST_SEARCH_URL")
FETCHED = [pytest.param(name, marks=pytest.mark.servers) for name in ("opensearch", "elasticsearch")]
SERVERS = ["given"] if GIVEN_URL else FETCHED
ENGINES = SERVERS if GIVEN_URL else ["embedded", *SERVERS]


def store_at(url, hub="ours"):
    return on_server("search", url, Owner(hub, lambda name: bytes(32)))


@contextmanager
def unused_url(engine, request):
    """For a fixture of any scope."""
    if engine == "given":
        parts = urlsplit(GIVEN_URL)
        url = parts._replace(path=f"/{parts.path.strip('/') or 'clew'}-{secrets.token_hex(4)}").geturl()
        with closing(store_at(url)) as store:
            try:
                yield url
            finally:
                store.clear()
    else:
        with request.getfixturevalue("_started")(engine).space() as space:
            yield url_of(space)


def url_of(space):
    return f"{space.server.package}+{space.tls_url}/{space.name}?ca_file={space.ca_file}"


@contextmanager
def opened(engine, request):
    if engine == "embedded":
        with closing(embedded(request.getfixturevalue("tmp_path_factory").mktemp("stores"))) as stores:
            yield stores.search
    else:
        with unused_url(engine, request) as url, closing(store_at(url)) as store:
            yield store


def found(log, text, type_name=None, view=EVERYTHING, *, offset=None, **options):
    with log.stores[0].reading(log.head if offset is None else offset) as reader:
        return [hit.id for hit in reader.search(text, type_name, view, **options).best(50)]
