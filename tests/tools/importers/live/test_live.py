"""The Python interface for recording a run as it happens."""

import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from evalledger.ledger.errors import InputError, RefusedError
from evalledger.tools.importers.live import record


@pytest.fixture(autouse=True)
def _inside(space):
    with space.entered():
        yield


def test_the_plan_is_sealed_before_the_first_result(space):
    with record("sums", ["a", "b"], trials=2, system="toy") as run:
        [listed] = space.ok("list")
        assert (listed["id"], listed["kind"], listed["status"]) == (run.id, "run", "open")
        run.result("a", {"right": np.True_, "seconds": np.float32(2)})
        run.error("a", trial=1, retry=True)
        run.result("a", {"right": 0, "seconds": 4}, trial=1)
        run.error("b")
    report = space.ok("report", run.id)
    keys = ("score", "recomputed", "planned", "scored", "errored", "missing")
    assert [[metric[key] for key in keys] for metric in report["metrics"]] == [
        ["right", 0.5, 4, 2, 1, 1],
        ["seconds", 3.0, 4, 2, 1, 1],
    ]
    assert (report["status"], report["retried"]) == ("finished", 1)
    rules = [finding["rule"] for finding in report["findings"]]
    assert rules == ["run.missing", "run.unscored", "run.retries"]


def test_threads_share_a_run(space):
    with record("sums", range(40)) as run, ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda task: run.result(task, task < 10), range(40)))
    assert space.ok("report", run.id)["metrics"][0]["recomputed"] == 0.25


@pytest.mark.parametrize(
    ("error", "status"), [(ZeroDivisionError, "failed"), (KeyboardInterrupt, "cancelled")]
)
def test_an_exception_closes_the_run_and_goes_on(space, error, status):
    with pytest.raises(error), record("sums", ["a", "b"]) as run:
        run.result("a", 1)
        raise error
    report = space.ok("report", run.id)
    assert (report["status"], report["metrics"][0]["missing"]) == (status, 1)


def test_what_was_not_planned_or_is_no_score_is_refused(space):
    with record("sums", ["a", "b"]) as run:
        run.result("a", 0)
        with pytest.raises(RefusedError, match=r"run\.once"):
            run.result("a", 1)
        with pytest.raises(RefusedError, match=r"run\.within_plan"):
            run.result("easy", 1)
        with pytest.raises(InputError, match="trial 1 is not"):
            run.result("b", 1, trial=1)
        for score in (math.nan, "1", None, 10**400):
            with pytest.raises(InputError, match="should be a number"):
                run.result("b", score)
    with pytest.raises(InputError, match="is closed"):
        run.result("b", 1)
    assert space.ok("report", run.id)["metrics"][0]["scored"] == 1


@pytest.mark.parametrize(
    ("tasks", "options", "words"),
    [
        ([], {}, "one or more"),
        ("abc", {}, "one or more"),
        (["a", "a"], {}, "listed twice"),
        (["a"], {"trials": 0}, "trials"),
        (["a"], {"ledger": "absent.db"}, "absent.db"),
    ],
)
def test_a_bad_plan_records_nothing(space, tasks, options, words):
    with pytest.raises(InputError, match=words), record("sums", tasks, **options):
        pass
    assert space.ok("list") == []


def test_a_credential_among_the_settings_is_left_out(space):
    settings = {"api_key": "hunter22", "temperature": 0.5}
    with record("sums", ["a"], settings=settings) as run:
        pass
    assert space.ok("report", run.id)["settings"] == {"temperature": "0.5"}


def test_a_result_that_fits_no_event_is_refused_and_its_trial_stays_open(space):
    with record("sums", ["a"]) as run:
        with pytest.raises(InputError, match="record fewer scores"):
            run.result("a", {f"score {n}": 0.5 for n in range(3000)})
        run.result("a", 0.5)
    assert space.ok("audit")["verdict"] == "passed"
