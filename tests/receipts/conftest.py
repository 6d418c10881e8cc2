import pytest

from support.workspace import Workspace


@pytest.fixture(scope="session")
def studied_once(tmp_path_factory):
    space = Workspace(tmp_path_factory.mktemp("studied")).init("--example")
    plan = space.folder / "campaign.toml"
    plan.write_text(plan.read_text().replace("tasks = 60", "tasks = 6"))
    space.ok("run")
    return space


@pytest.fixture
def studied(studied_once, tmp_path):
    """A ledger with one closed campaign of six cells, whose streams are ``cells``, by task."""
    space = studied_once.copy(tmp_path / "studied")
    space.fingerprint = studied_once.fingerprint
    starts = space.ok("log", "--type", "cell.started")
    space.cells = {each["data"]["unit"]: each["stream"] for each in starts}
    return space
