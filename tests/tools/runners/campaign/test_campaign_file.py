import pytest

from support.campaigns import types, write_campaign
from support.workspace import Workspace


def edit(space, name, old, new):
    path = space.folder / name
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_the_example_runs_as_written(tmp_path):
    space = Workspace(tmp_path).init("--example")
    edit(space, "campaign.toml", "tasks = 60", "tasks = 6")
    assert space.ok("run")["cells"]["completed"] == 6
    assert len(space.ok("report", "helpdesk", "--strict")["arms"]) == 6
    assert "exists already" in space.run("init", "--example").err


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_files_saved_on_windows_in_another_folder_give_the_same_plan(space, tmp_path, encoding):
    write_campaign(space, keys='description = """two\nlinés"""')
    windows = space.copy(tmp_path / "windows")
    for name, saved_as in (("campaign.toml", encoding), ("arena.py", "utf-8-sig")):
        path = windows.folder / name
        path.write_bytes(path.read_text().replace("\n", "\r\n").encode(saved_as))
    assert windows.ok("preflight")["id"] == space.ok("preflight")["id"]


@pytest.mark.parametrize(
    ("name", "old", "new", "words"),
    [
        ("campaign.toml", "study =", "seed = [1]\nstudy =", "did you mean seeds?"),
        ("campaign.toml", "class =", "clas =", "did you mean class?"),
        ("campaign.toml", '"sums"', "sums", "line 1"),
        ("campaign.toml", '"sums"', '"My Study"', "study: should be lower-case letters"),
        ("campaign.toml", "study =", "gated = true\nstudy =", "did you mean arena.gated?"),
        ("campaign.toml", "[arena]", "[arena]\nseeds = [1]", "seeds, at the top level?"),
        ("campaign.toml", "study =", "seeds = 3\nstudy =", "seeds: should be a list, in [ ]"),
        ("campaign.toml", '[[arms]]\nid = "clarify"\n[[arms]]', "[arms]", "each as [[arms]]"),
        ("campaign.toml", ":Sums", "", 'should be "file.py:Class"'),
        ("campaign.toml", ":Sums", ":Sum", "does not exist; did you mean Sums?"),
        ("campaign.toml", "study =", "seeds = [1, 1]\nstudy =", "given twice"),
        ("campaign.toml", "tasks = 4", "task = 4", "unexpected keyword argument 'task'"),
        ("campaign.toml", "tasks = 4", "tasks = 2027-01-05", "JSON data"),
        ("campaign.toml", "tasks = 4", "tasks = 0", "no task"),
        ("campaign.toml", "arena.py", "other.py", "there is no file"),
        ("campaign.toml", ":Sums", ":Task", "not a subclass"),
        ("campaign.toml", '"curate"', '"clarify"', "given twice"),
        ("campaign.toml", "[arena]", '[arena]\nid = "tau3.retail"', "built-in"),
        ("campaign.toml", "[arena]", '[arena]\nfiles = ["gone.json"]', "cannot read"),
        ("campaign.toml", "[arena]", '[arena]\nfiles = ["."]', "whole folder"),
        ("campaign.toml", "[arena]", '[arena]\nfiles = ["a\\u0000"]', "arena.files[0]"),
        (
            "campaign.toml",
            'class = "arena.py:Sums"',
            'command = ["a", "--token", "b"]',
            "credential",
        ),
        ("arena.py", "class Sums(Arena):", "class Sums(Arena)", "SyntaxError"),
        ("arena.py", "def run(", "def go(", "Sums.run is missing; write: def run(self, task, a"),
        ("arena.py", "model, seed):", "model):", "Sums.run takes other arguments"),
        ("arena.py", "def treat(", "async def treat(", "Sums.treat is async"),
        ("arena.py", 'f"t{n:02}"', '"same"', "give each its own"),
        ("arena.py", '{"n": n}', "{n}", "not plain JSON"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_recorded(space, name, old, new, words):
    edit(write_campaign(space), name, old, new)
    result = space.run("run")
    assert result.code == 2 and words in result.err and "campaign.toml" in result.err
    assert len(types(space)) == 3


def test_a_bug_in_the_arena_ends_with_the_way_to_go_on(space):
    result = write_campaign(space, hook="raise KeyError").run("run")
    advice = result.out.splitlines()[-1].partition("first run: evalledger ")[2]
    assert result.code == 3 and space.run(*advice.split()).code == 0
    assert write_campaign(space).ok("run")["cells"]["completed"] == 4


def test_preflight_runs_nothing_and_records_every_blocker_but_no_secret(space):
    write_campaign(space, 12, hook="raise AssertionError")
    assert space.ok("preflight")["ready"]
    edit(space, "arena.py", 'f"Count to {n}. password: please reset it"', '" "')
    edit(
        space,
        "campaign.toml",
        'id = "curate"',
        'id = "curate"\nparameters = {key = "sk-abcdefgh123"}',
    )
    blockers = space.ok("run", code=1)["blockers"]
    assert len(blockers) == 13 and "credential" in blockers[0]
    assert types(space)[3:] == ["preflight.passed", "preflight.blocked"]
    assert space.ok("show", "4", "--attachment", "blockers")["content"].count("task t") == 12
    assert b"abcdefgh123" not in space.ledger.read_bytes()


def test_a_plan_past_the_limit_is_blocked(space):
    write_campaign(space, 1001, keys=f"seeds = {list(range(1000))}")
    assert "the limit is 1,000,000" in space.ok("preflight", code=1)["blockers"][0]


def test_any_model_name_and_any_seed_reach_the_arena(space):
    write_campaign(space, 1, keys=f'models = ["Org/Model-1"]\nseeds = [{2**62}]')
    edit(
        space,
        "arena.py",
        'n = task.world["n"]',
        f'n = 0; assert (model, seed) == ("Org/Model-1", {2**62})',
    )
    assert space.ok("run")["cells"]["completed"] == 1
    assert space.ok("audit")["findings"] == []


def test_a_data_file_or_a_dependency_is_part_of_the_plan(space):
    write_campaign(space, keys='dependencies = {scorer = "v1"}', arena_keys='files = ["kb"]')
    (space.folder / "kb").mkdir()
    ids = set()
    for text in ("one", "two"):
        (space.folder / "kb" / "a.txt").write_text(text)
        ids.add(space.ok("preflight")["id"])
    edit(space, "campaign.toml", "v1", "v2")
    assert len(ids | {space.ok("preflight")["id"]}) == 3


def test_a_data_folder_is_bound_through_links_and_without_git(space):
    write_campaign(space, arena_keys='files = ["kb"]', hook="open('kb/new', 'w').close()")
    for name in ("kb/.git", "elsewhere"):
        (space.folder / name).mkdir(parents=True)
    (space.folder / "kb/linked").symlink_to("../elsewhere")
    first = space.ok("preflight")["id"]
    (space.folder / "kb/.git/index").write_text("")
    assert space.ok("preflight")["id"] == first
    (space.folder / "elsewhere/caf\udce9").write_text("")
    assert space.ok("preflight")["id"] != first
    assert "kb changed during the run" in space.run("run").err
