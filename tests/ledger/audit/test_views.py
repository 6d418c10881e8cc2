"""A report from stored views has the bytes of one that is rebuilt, whatever befell either file."""

import shutil

import pytest

from benchmark.campaign import Cells, grow, start
from evalledger.domain.campaign.cell_events import CellAborted
from evalledger.ledger.audit import views
from evalledger.ledger.store import cache
from evalledger.ledger.write.writer import EventDraft
from evalledger.projections.campaign import summaries
from evalledger.projections.render.forms import render
from evalledger.projections.report.build import build_report
from evalledger.tools.operations import caches
from evalledger.tools.operations.ledgers import writing
from support.stored_view import change_view, small_pages
from support.tamper import edit_body
from support.workspace import Workspace

CELLS = 4


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    space = Workspace(tmp_path_factory.mktemp("views"))
    start(str(space.ledger), space.home, 50, tasks=2)
    grow(str(space.ledger), space.home, 5 + 9 * CELLS)
    return space


@pytest.fixture
def space(built, tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "SMALLEST", 10)
    monkeypatch.setattr(views, "_STREAMS_PER_GROUP", 1)
    monkeypatch.setattr(views, "_GROUPS_AT_ONCE", 2)
    small_pages(monkeypatch)
    return built.copy(tmp_path / "space")


def printed(space, **options):
    with space.auditing(**options) as audited:
        report = build_report(audited, "helpdesk")
        return [render(report, "json", audited), render(report, "csv", audited, "cells")]


@pytest.fixture
def report(monkeypatch):
    """Report with and without the cache, and return how many cells the first had to fold."""
    folded, original = set(), summaries._written
    monkeypatch.setattr(summaries, "_written", lambda r, p: folded.add(r.stream) or original(r, p))

    def run(space, **options):
        rebuilt = printed(space, cached=False, **options)
        folded.clear()
        assert printed(space, **options) == rebuilt
        return len(folded)

    return run


def test_only_cells_with_new_events_are_folded_again(space, report):
    assert [report(space), report(space)] == [CELLS, 0]
    with writing(str(space.ledger), space.home) as writer:
        steps = next(iter(Cells.of(writer)))
        writer.decide(lambda _: steps[:4])
    assert report(space) == 1
    with writing(str(space.ledger), space.home) as writer:
        writer.append(
            EventDraft(steps[0].stream, CellAborted(attempt=1, category="x", message="lost"))
        )
    assert [report(space), report(space)] == [1, 0]
    assert change_view(space, "SELECT max(notification_id) FROM tracking") == [(5 + 9 * CELLS + 5,)]


def test_the_command_writes_the_same_page_with_a_cache_without_one_and_after_its_loss(space):
    def page(*options):
        data = space.ok("report", "helpdesk", "-o", space.folder / "r.html", *options)
        return data, (space.folder / "r.html").read_bytes()

    rebuilt = page("--no-cache")
    assert not space.home.cache.exists()
    assert page() == page() == rebuilt
    shutil.rmtree(space.home.cache)
    assert page() == rebuilt


def test_the_past_is_reported_from_the_cells_as_they_were(space, report):
    report(space)
    assert [report(space, until=size) for size in (23, 22)] == [0, 1]
    assert [report(space), report(space)] == [1, 0]


def test_an_interrupted_report_keeps_its_finished_groups(space, report, monkeypatch):
    original = summaries._written

    def interrupted(record, plan):
        if record.events[0].index > 30:
            raise KeyboardInterrupt
        return original(record, plan)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(summaries, "_written", interrupted)
        printed(space)
    assert report(space) == 2


def test_another_history_with_the_same_fingerprint_is_noticed(space, report, tmp_path):
    fork = space.copy(tmp_path / "fork")
    for each in (space, fork):
        grow(str(each.ledger), each.home, 5 + 9 * (CELLS + 1))
    report(space)
    shutil.copytree(space.home.cache, fork.home.cache)
    shutil.copy(space.home.folder / "cache.secret", fork.home.folder)
    assert [report(fork), report(fork)] == [CELLS + 1, 0]


def test_a_tampered_ledger_gets_no_figure_from_a_view(space, report):
    report(space)
    edit_body(space.ledger, 12, lambda body: body.update(time="2020-01-01T00:00:00.000000Z"))
    result = space.run("report", "helpdesk", "--json")
    assert (result.code, "withheld" in result.json, "arms" in result.json) == (1, True, False)


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE records SET content = CAST(content || 'x' AS BLOB) WHERE name LIKE 'cells%'",
        "UPDATE records SET content = (SELECT content FROM records WHERE name = 'review')",
        "UPDATE records SET content = NULL",
        "DELETE FROM records WHERE length(name) = 64",
        "DROP TABLE records",
        "DELETE FROM tracking",
    ],
)
def test_a_changed_view_is_built_again(space, report, statement):
    printed(space)
    change_view(space, statement)
    assert [report(space), report(space)] == [CELLS, 0]


def test_a_view_file_that_is_no_database_is_replaced(space, report):
    printed(space)
    [path] = space.home.cache.glob("*.view")
    for each in space.home.cache.iterdir():
        each.unlink()
    path.write_bytes(b"junk" * 2000)
    assert [report(space), report(space)] == [CELLS, 0]


def test_another_version_builds_its_own_view(space, report, monkeypatch):
    printed(space)
    monkeypatch.setattr(caches, "code_version", lambda: b"another")
    assert report(space) == CELLS


def test_a_file_in_place_of_the_cache_folder_only_costs_time(space, report):
    space.home.cache.write_text("in the way")
    assert report(space) == CELLS
