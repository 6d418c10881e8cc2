from contextlib import ExitStack

import pytest

from support.anchors import Outside


@pytest.fixture(scope="module")
def outside(tmp_path_factory):
    with ExitStack() as stack:
        yield Outside(tmp_path_factory.mktemp("outside"), stack)
