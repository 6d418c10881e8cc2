"""Reference data, which lies beside the checkout and is read in place."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
DATA = ROOT.parent / "shared" / "data"
ABSENT = "the reference data (shared/data, beside the checkout) is absent"
HIDE = "TESTS_WITHOUT_DATA"
"""Set this variable to run the tests as they would run without that data."""


def data(*parts):
    """Return a path in the reference data. Without that data, skip; in CI, fail.

    May be called while a module is imported, to parametrise its tests.
    """
    if os.environ.get(HIDE) or not DATA.is_dir():
        if os.environ.get("CI"):
            pytest.fail(ABSENT)
        pytest.skip(ABSENT, allow_module_level=True)
    return DATA.joinpath(*parts)
