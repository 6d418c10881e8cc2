import pytest

from support.sites import browsable_ledger, served


@pytest.fixture(scope="session")
def browsed(tmp_path_factory):
    """The shared ledger, with its site in ``site``. Tests write files here, but never events."""
    space = browsable_ledger(tmp_path_factory.mktemp("browsed"))
    space.ok("report", "--site", "site", "--with-text")
    return space


@pytest.fixture(scope="module")
def server(browsed):
    with served(browsed) as server:
        yield server
