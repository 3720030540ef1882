import pytest

from tests.ingest.files.reading import read_all


@pytest.fixture
def read(tmp_path):
    """Saves text or bytes under a name, and reads the one table in it."""

    def read(content, name="people.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        (table,) = read_all(path)
        return table

    return read
