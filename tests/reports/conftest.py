import pytest
from click.testing import CliRunner

from clew.cli import main
from tests.erasure.conftest import plant, planted  # noqa: F401


@pytest.fixture
def run(hub):
    def ran(*arguments, code=0):
        result = CliRunner().invoke(main, [*map(str, arguments), "--hub", str(hub.folder)])
        assert result.exit_code == code, result.output
        return result

    return ran
