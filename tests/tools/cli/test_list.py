"""``list`` with its filters and its stored view, and what a study's name means."""

import shutil

import pytest

import evalledger
from benchmark.campaign import grow, start
from evalledger.ledger.store import cache
from evalledger.projections.report import listing
from evalledger.tools.example.search import SettingsSearch
from support.campaigns import small_campaign, write_campaign
from support.systems import NEW, small_comparison
from support.workspace import Workspace


@pytest.fixture(autouse=True)
def every_ledger_has_a_view(monkeypatch):
    monkeypatch.setattr(cache, "SMALLEST", 0)


def record(space, name, system, version):
    settings = {"harness_version": version}
    with space.entered(), evalledger.record(name, ["a"], system=system, settings=settings) as run:
        run.result("a", 1.0)
    return run.id


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    space = small_comparison(tmp_path_factory.mktemp("mixed"))
    space.names = {space.ok("run", "campaign.toml")["id"]: "quiz"}
    space.names[record(space, "quiz-live", "gpt[4]", "1.2")] = "first"
    space.names[record(space, "other", "Llama", "2.0")] = "second"
    return space


def listed(space, *options):
    return [space.names[each["id"]] for each in space.ok("list", *options)]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ([], ["quiz", "first", "second"]),
        (["--kind", "run"], ["first", "second"]),
        (["--system", NEW], ["quiz"]),
        (["--system", "gpt[4]", "--system", "LLA*"], ["first", "second"]),
        (["--system", "gpt"], []),
        (["--status", "closed"], ["quiz"]),
        (["--harness", "quiz"], ["quiz"]),
        (["--harness-version", "1.*"], ["first"]),
        (["--kind", "campaign", "--harness-version", "1.*"], []),
        (["--to", "2020"], []),
        (["--from", "2020-02-29", "--to", "2999"], ["quiz", "first", "second"]),
        (["--from", "2999-01"], []),
    ],
)
def test_a_filter_keeps_what_fits(mixed, options, expected):
    assert listed(mixed, *options) == expected


def test_a_date_includes_its_whole_year_month_or_day(mixed):
    began = mixed.ok("list")[0]["date"]
    for length in (4, 7, 10):
        for option in ("--date", "--from", "--to"):
            assert "quiz" in listed(mixed, option, began[:length])


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--date", "2027-02-30"], "is no date"),
        (["--from", "yesterday"], "is no date"),
        (["--from", "2027-02", "--to", "2027-01-31"], "swap them"),
        (["--date", "2027", "--to", "2028"], "for a range"),
        (["--kind", "campagne"], "did you mean campaign"),
    ],
)
def test_a_filter_that_means_nothing_is_refused(mixed, options, said):
    assert said in mixed.ok("list", *options, code=2)["error"]


def test_the_table_gives_each_result_and_counts_what_is_left_out(mixed):
    out = mixed.run("list", "--kind", "campaign").out
    assert f"Criteria met. accuracy: old 0.500, {NEW} 1.000" in out
    assert "leaves out 2 other subjects" in out
    assert "Nothing fits, of 3 subjects" in mixed.run("list", "--status", "open").out


def test_only_what_has_changed_is_summarised_again(mixed, tmp_path, monkeypatch):
    space, made, own_summary = mixed.copy(tmp_path / "space"), [], listing.own_summary

    def counting(kind, subject, audited):
        made.append(subject.id)
        return own_summary(kind, subject, audited)

    def again():
        made.clear()
        return space.ok("list"), list(made)

    def without_the_view():
        shutil.rmtree(space.home.cache)
        return space.ok("list")

    monkeypatch.setattr(listing, "own_summary", counting)
    first = space.ok("list")
    assert again() == (first, [])
    added = record(space, "third", "new", "3")
    grown, summarised = again()
    assert (summarised, grown) == ([added], without_the_view())
    space.ok("retract", first[0]["id"], "--task", "t01", "--reason", "its key was wrong")
    retracted = space.ok("list")
    assert retracted[0]["headline"].startswith("Without what was retracted")
    assert retracted == without_the_view()


def test_an_open_campaign_is_summarised_again_as_its_cells_come_in(tmp_path):
    space = Workspace(tmp_path)
    start(str(space.ledger), space.home, 200, tasks=2)
    headlines = set()
    for size in (40, 80):
        grow(str(space.ledger), space.home, size)
        headlines.add(space.ok("list")[0]["headline"])
    assert len(headlines) == 2


def test_a_study_means_its_newest_campaign_only_where_nothing_is_written(tmp_path):
    space = small_campaign(tmp_path, tasks=1)
    older = space.ok("run")["id"]
    write_campaign(space, tasks=2)
    newest, study = space.ok("run")["id"], older.rpartition("-")[0]
    record(space, f"{study}-live", "other", "1")
    for command in (["report"], ["why"], ["diff", older], ["sample", "--seed", "a phrase"]):
        result = space.run(*command, study)
        assert (result.code, newest in result.out) == (0, True), command
        assert f"Taking {newest}, the newest of 2 campaigns" in result.err
    assert space.ok("report", older)["id"] == older
    assert "could be any of" in space.ok("report", study[:-1], code=2)["error"]
    assert "could be any of" in space.ok("retract", study, "--reason", "no", code=2)["error"]


def test_a_whole_id_beats_a_study_of_that_name(tmp_path):
    space = small_campaign(tmp_path, tasks=1)
    study = space.ok("run")["id"].rpartition("-")[0]
    with space.entered(), evalledger.open_workload(SettingsSearch(1), study):
        pass
    assert space.ok("report", study)["kind"] == "workload"
