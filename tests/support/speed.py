"""A pytest plugin that spares the tests some waiting which shows nothing about the product."""

import gc
import os
import shutil
import tempfile
from pathlib import Path

import pytest

_IN_MEMORY = Path("/dev/shm")
_ROOM_NEEDED = 2 << 30
_LONGEST = {
    "test_benchmark.py",
    "test_cluster.py",
    "test_crashes.py",
    "test_in_browser.py",
    "test_installed.py",
    "test_stored.py",
}


def pytest_configure():
    # Syncing each event to a disk would take longer than all else, and no test cuts the power.
    if "TMPDIR" not in os.environ and _can_hold_the_tests(_IN_MEMORY):
        os.environ["TMPDIR"] = tempfile.tempdir = str(_IN_MEMORY)
    gc.set_threshold(50_000)
    # The numerical libraries' idle threads spin, and would take a core from another worker.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    # Each process that a test starts would search all the tests' libraries for pydantic plugins.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """One more than there are cores, since many tests wait for a server or a time limit."""
    return (os.cpu_count() or 1) + 1


def pytest_collection_modifyitems(items):
    """Begin with the longest files, so that no worker is left alone with one at the end."""
    items.sort(key=lambda item: item.path.name not in _LONGEST)


def pytest_collection_finish():
    """Keep the garbage collector from searching the tests and their imports again and again."""
    gc.freeze()


def _can_hold_the_tests(folder):
    if not os.access(folder, os.W_OK):
        return False
    runs_programs = not os.statvfs(folder).f_flag & os.ST_NOEXEC
    return runs_programs and shutil.disk_usage(folder).free >= _ROOM_NEEDED
