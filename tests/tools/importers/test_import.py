import gzip
import json

from evalledger.ledger.format.attachments import content_of, is_erasable
from support.shared import data

EVALS = data("evals")
KEY = "sk-" + "t3st" * 6


def size(space):
    return space.ok("audit")["size"]


def stored(space):
    """Return every event's data as text, and every attachment by name."""
    with space.auditing() as audited:
        events = list(audited.events())
        names = [name for event in events for name in event.attachments.values()]
        files = {name: content_of(name, audited.source.attachment(name)) for name in names}
    return json.dumps([event.fact.plain() for event in events]), files


def test_the_same_file_again_adds_nothing_under_any_name(space):
    (space.folder / "a.csv").write_text("task,score\nt1,1\nt2,0\n")
    (space.folder / "b.csv.gz").write_bytes(gzip.compress(b"task,score\nt1,1\nt2,0\n"))
    first = space.ok("import", "a.csv", "--claim", "mean=0.5")
    before = size(space)
    for again in (space.ok("import", "a.csv"), renamed := space.ok("import", "b.csv.gz")):
        assert (again["id"], again["new"]) == (first["id"], False)
    assert [each["rule"] for each in renamed["findings"]] == ["results.same_file"]
    assert size(space) == before


def test_other_rows_of_one_table_are_another_run(space):
    for split in ("eval", "dev_hard"):
        space.ok("import", EVALS / "tables/swe-gated-agent-seeds.csv", "--where", f"split={split}")
    assert [each["status"] for each in space.ok("list")] == ["imported", "imported"]


def test_a_rescored_log_supersedes_its_import_and_the_samples_are_named(space):
    original = EVALS / "inspect-mockllm/errors_dropped.json"
    first = space.ok("import", original)
    log = json.loads(original.read_text("utf-8"))
    log["samples"][0]["scores"]["includes"]["value"] = "I"
    del log["samples"][7]
    (space.folder / "edited.json").write_text(json.dumps(log))
    second = space.ok("import", "edited.json")
    changed = [(each["task"], each["kind"]) for each in second["changed"]]
    assert (second["supersedes"], changed) == (first["id"], [("1", "rescored"), ("8", "removed")])
    assert space.ok("report", second["id"])["changed"] == second["changed"]
    assert space.ok("report", first["id"])["superseded_by"] == second["id"]
    assert [each["status"] for each in space.ok("list")] == ["superseded", "imported"]
    assert f"superseded by {second['id']}" in space.run("import", original).out


def test_a_mismatch_is_recorded_as_a_fact_unless_strict(space):
    stale = EVALS / "inspect-mockllm/edited_stale_header.eval"
    space.ok("import", stale, "--strict", code=1)
    assert space.ok("list") == []
    imported = space.ok("import", stale)
    assert imported["verdict"] == space.ok("report", imported["id"])["results_verdict"] == "failed"
    assert "run.agrees" in space.run("audit", "--json").rules


def test_text_goes_in_only_on_request_and_credentials_never(space):
    log = json.loads((EVALS / "inspect-mockllm/errors_dropped.json").read_text("utf-8"))
    log["eval"]["model_args"] = {"api_key": KEY}
    log["eval"]["model"] = f"openai/https://me:{KEY[3:]}@proxy.example/gpt"
    log["eval"]["dataset"]["name"] = f"https://data.example/set?token={KEY[3:]}"
    log["samples"][0]["messages"][0]["content"] += f" Use {KEY}."
    log["samples"][1]["id"] = KEY
    (space.folder / "log.json").write_text(json.dumps(log))

    space.ok("import", "log.json")
    bodies, files = stored(space)
    assert "What is" not in bodies and not files

    space.ok("import", "log.json", "--keep-text")
    bodies, files = stored(space)
    assert len(files) == 8 and all(map(is_erasable, files))
    texts = b"".join(files.values()).decode()
    assert "What is 1 plus 1?" in texts and "What is" not in bodies
    assert KEY[3:] not in bodies + texts


def test_many_records_go_in_batches(space):
    rows = [f"{'é' * (task % 300)}{task},{task % 4 == 0}" for task in range(3000)]
    (space.folder / "t.csv").write_text("\n".join(["task,passed", *rows]), "utf-8")
    metric = space.ok("report", space.ok("import", "t.csv")["id"])["metrics"][0]
    assert (metric["recomputed"], metric["scored"]) == (0.25, 3000)
    assert 30 < size(space) < 100


def test_a_record_too_large_for_an_event_leaves_nothing_behind(space):
    log = json.loads((EVALS / "inspect-mockllm/errors_dropped.json").read_text("utf-8"))
    log["samples"][0]["scores"]["rubric"] = {"value": {f"{key:0300}": 1 for key in range(120)}}
    (space.folder / "log.json").write_text(json.dumps(log))
    assert "fewer scores" in space.ok("import", "log.json", code=2)["error"]
    assert space.ok("list") == []


def test_a_folder_names_what_it_could_not_read_and_is_not_imported_in_part(space):
    folder = space.folder / "results"
    (folder / "old").mkdir(parents=True)
    for name in ("a.csv", "old/b.csv"):
        (folder / name).write_text("task,score\nt1,1\n")
    (folder / "people.csv").write_text("name,city\nA,B\n")
    (folder / "notes.txt").write_text('Prose, with "quotes".\n"Odd" ones, too.\n')
    (folder / "cut.json").write_text('[{"task_id": 0, "rew')
    checked = space.run("check", "results", "--json")
    assert checked.code == 3
    assert checked.rules >= {"folder.unreadable", "folder.unclear", "results.same_file"}
    assert "passed over: notes.txt" in checked.out
    assert [each["file"] for each in checked.json["results"]] == ["a.csv", "old/b.csv"]
    assert "cut.json" in space.ok("import", "results", code=2)["error"]
    assert space.ok("list") == []
