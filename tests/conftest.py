import pytest

from support.workspace import Workspace


@pytest.fixture(autouse=True, scope="session")
def _away_from_the_real_home(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EVALLEDGER_HOME", str(tmp_path_factory.mktemp("home")))
        patch.delenv("EVALLEDGER_LEDGER", raising=False)
        yield


@pytest.fixture
def space(tmp_path):
    """A folder with a new ledger and its keys."""
    return Workspace(tmp_path / "space").init()
