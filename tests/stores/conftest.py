from contextlib import closing

import pytest

from tests.stores.batches import ENGINES


@pytest.fixture(params=ENGINES)
def engine(request):
    return request.param


@pytest.fixture
def stores(engine, tmp_path):
    with closing(engine(tmp_path / "stores")) as opened:
        yield opened
