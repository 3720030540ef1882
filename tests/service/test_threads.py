"""The other tests may run on one thread each."""

import os

from clew import Hub
from clew.model.threads import FEWEST_RECORDS
from clew.service.example import write_example
from tests.hubs import clew, groups


def test_a_load_on_several_threads_gives_what_one_gives(tmp_path):
    files, found = write_example(tmp_path, 3 * FEWEST_RECORDS, seed=1), []
    for threads in ("1", "4"):
        settings = os.environ | {"POLARS_MAX_THREADS": threads}
        assert clew("ingest", *files, "--hub", tmp_path / threads, env=settings).returncode == 0
        with Hub(tmp_path / threads) as hub:
            found.append((groups(hub), sorted(hub.entities()["name"].fill_null(""))))
    assert found[0] == found[1]
