import pytest

from tests.consent.cast import WORDS, told


@pytest.fixture(scope="session")
def cast(tmp_path_factory):
    """Tests only read it."""
    story = told(tmp_path_factory.mktemp("cast") / "hub", WORDS[0])
    with story.hub:
        yield story
