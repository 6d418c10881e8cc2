import pytest

from support.agentinputlab import EXPECTED, ROOT
from support.selectors import STORE
from support.workspace import Workspace


@pytest.fixture(scope="session")
def discovered_once(tmp_path_factory):
    space = Workspace(tmp_path_factory.mktemp("discovered")).init()
    space.ok("selector", "import", ROOT / EXPECTED["discovery"]["path"])
    return space


@pytest.fixture
def discovered(discovered_once, tmp_path):
    """A ledger that holds the reference freeze, and no selector."""
    return discovered_once.copy(tmp_path / "discovered")


@pytest.fixture(scope="session")
def stocked_once(tmp_path_factory):
    space = Workspace(tmp_path_factory.mktemp("stocked")).init()
    space.ok("selector", "import", STORE, STORE.parent / "policy_manifest.json")
    return space


@pytest.fixture
def stocked(stocked_once, tmp_path):
    """A ledger that holds the whole reference store and its policy."""
    return stocked_once.copy(tmp_path / "stocked")
