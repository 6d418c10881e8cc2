import signal

import pytest

from support.postgres import Server
from support.stores import Postgres, Sqlite
from support.workspace import Workspace

pytest_plugins = [
    "support.fixtures.anchors",
    "support.fixtures.receipts",
    "support.fixtures.releases",
    "support.fixtures.reports",
    "support.fixtures.selectors",
    "support.fired_rules",
    "support.not_run",
    "support.speed",
]
pytest.register_assert_rewrite("support.store_contract")


def pytest_configure():
    # A run in the background ignores Ctrl-C, and so would the processes that tests interrupt.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True, scope="session")
def _away_from_the_real_home(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EVALLEDGER_HOME", str(tmp_path_factory.mktemp("home")))
        patch.setenv("EVALLEDGER_RETRY_WAIT", "0")
        patch.delenv("EVALLEDGER_LEDGER", raising=False)
        patch.delenv("SSH_AUTH_SOCK", raising=False)
        yield


@pytest.fixture
def space(tmp_path):
    """A folder with a new ledger and its keys."""
    return Workspace(tmp_path / "space").init()


@pytest.fixture(scope="session")
def postgres():
    """A throw-away server, shared by the tests that do it no harm."""
    with Server() as server:
        yield server


@pytest.fixture
def team(tmp_path, postgres):
    """Like ``space``, but the ledger is in a new schema of that server."""
    return Workspace(tmp_path / "team", postgres.new_url()).init()


@pytest.fixture(params=["sqlite", "postgres"])
def store(request, tmp_path):
    """Each store in turn, with a new ledger in ``store.space``."""
    if request.param == "sqlite":
        return Sqlite(tmp_path)
    return Postgres(tmp_path, request.getfixturevalue("postgres"))
