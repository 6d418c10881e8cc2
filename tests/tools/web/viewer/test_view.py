"""``evalledger view``: what the server answers, and how it follows a ledger."""

import json
import shutil
import socket

import pytest

from evalledger.ledger.store import cache
from evalledger.tools.web.viewer import following
from support.sites import BAD_REPLY, ERASED, QUESTION, fetch, import_run, served
from support.tamper import edit_body


@pytest.fixture(autouse=True)
def _pages_wait_for_the_newest_audit(monkeypatch):
    monkeypatch.setattr(following, "WORTH_WAITING_SECONDS", 120)


def get(server, path, **options):
    return fetch(server.server_address[1], path, **options)


def test_the_command_serves_with_no_key_and_changes_nothing(browsed, tmp_path):
    space = browsed.copy(tmp_path)
    shutil.rmtree(space.folder / "home" / "keys")
    before = space.ledger.read_bytes()
    with space.start("view", "--port", 0, "--json") as process:
        try:
            started = json.loads("".join(iter(process.stdout.readline, "}\n")) + "}")
            host, port = started["url"].removeprefix("http://").split(":")
            assert (host, started["verdict"]) == ("127.0.0.1", "passed")
            assert BAD_REPLY in fetch(port, f"work/{browsed.quiz}/tasks/1.html").text
        finally:
            process.terminate()
        assert (process.wait(), process.stderr.read()) == (0, "")
    assert space.ledger.read_bytes() == before


def test_the_command_refuses_a_taken_port_a_missing_ledger_and_two_ledgers(browsed):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"port {port} is taken" in browsed.ok("view", "--port", port, code=2)["error"]
    assert "absent.db" in browsed.ok("view", "absent.db", "--port", 0, code=2)["error"]
    assert "two ledgers" in browsed.ok("view", "a.db", "--ledger", "b.db", code=2)["error"]


@pytest.mark.parametrize("path", ["", "state.json", "site.css"])
def test_only_this_machines_own_names_are_answered(server, path):
    for host in ("127.0.0.1:80", "localhost", "LOCALHOST:9000"):
        assert get(server, path, host=host).status == 200
    for host in ("e.test", "localhost.e.test", "127.0.0.1.e.test:80", "localhost:80@e.test", ""):
        answer = get(server, path, host=host)
        assert (answer.status, answer.text) == (400, f"Open this viewer at {server.url}\n")


def test_it_only_reads_and_sends_a_strict_policy(server):
    assert {get(server, "", method=each).status for each in ("POST", "PUT", "DELETE")} == {405}
    for path in ("", "absent.html"):
        headers = get(server, path).headers
        policy = headers["Content-Security-Policy"]
        assert policy.startswith("default-src 'none'") and "frame-ancestors 'none'" in policy
        assert "unsafe" not in policy and headers["Cache-Control"] == "no-store"


def test_an_address_that_names_no_page_is_not_found(browsed, server):
    own = ["tasks/4.html", "tasks/01.html", "tasks/0-0.html", "tasks/0-9.html", "lists/all-1.html"]
    others = ["evalledger.db", "../evalledger.db", "events/99.html", "work/x/index.html", "%00"]
    for path in (*others, "benchmarks/x/", *(f"work/{browsed.quiz}/{each}" for each in own)):
        answer = get(server, path)
        assert answer.status == 404 and "No such page" in answer.text, path
    assert get(server, f"work/{browsed.quiz}/").status == 200


def test_a_list_is_searched_and_the_search_stays_text(browsed, server):
    path = f"work/{browsed.quiz}/lists/all-0.html?q="
    found = get(server, path + "T02").text
    assert ">t02</a>" in found and ">t01</a>" not in found
    assert '"><img' not in get(server, path + "%22%3E%3Cimg").text


@pytest.mark.parametrize(
    ("options", "shown", "absent"),
    [
        ((), BAD_REPLY, "is withheld"),
        (("--only", "quiz"), BAD_REPLY, "is withheld"),
        (("--only", "quiz", "--withhold-erasable"), "The text is withheld", BAD_REPLY),
    ],
)
def test_an_archive_or_an_excerpt_is_served(browsed, tmp_path, options, shown, absent):
    space = browsed.copy(tmp_path)
    space.ok("export", "out.zip", *options)
    with served(space, space.folder / "out.zip") as server:
        task, home = get(server, f"work/{browsed.quiz}/tasks/1.html").text, get(server, "").text
        assert get(server, "events/0.html").status == 200
    assert shown in task and absent not in task
    assert (browsed.sums in home) is not bool(options)
    assert ("that this excerpt shows" in home) is bool(options)


@pytest.fixture
def followed(browsed, tmp_path, monkeypatch):
    """A copy of the ledger that has a cache, as a large one does, and its server."""
    monkeypatch.setattr(cache, "SMALLEST", 10)
    space = browsed.copy(tmp_path)
    with served(space) as server:
        yield space, server


def test_only_new_events_are_checked_and_the_page_says_so(followed):
    space, server = followed
    version = json.loads(get(server, "state.json").text)["version"]
    assert "last checked" not in get(server, "").text
    newer = import_run(space, "newer", 5)
    home = get(server, "").text
    assert newer in home and "Every byte was last checked on" in home
    assert f"as of the seal of size {space.ok('audit')['size']}," in home
    assert json.loads(get(server, "state.json").text)["version"] != version


def test_text_that_is_erased_meanwhile_is_gone_from_pages_and_from_the_disk(browsed, followed):
    space, server = followed
    path = f"work/{browsed.quiz}/tasks/1.html"
    assert BAD_REPLY in get(server, path).text
    space.ok("erase", "--containing", f"{QUESTION} 1", "--reason", "asked")
    page = get(server, path).text
    assert BAD_REPLY not in page and "The text was erased at event" in page
    files = [*space.folder.glob("evalledger.db*"), *space.home.cache.rglob("*")]
    assert not any(f"{QUESTION} 1".encode() in f.read_bytes() for f in files if f.is_file())
    assert ERASED not in get(server, f"work/{browsed.sums}/tasks/0.html").text


@pytest.mark.parametrize("grows", [False, True])
def test_an_old_event_that_is_edited_meanwhile_takes_the_figures_away(browsed, followed, grows):
    space, server = followed
    path = f"work/{browsed.quiz}/tasks/0.html"
    assert get(server, path).status == 200
    [first, *_] = space.ok("log", "--type", "output.recorded")
    if grows:
        import_run(space, "newer", 5)
    edit_body(space.ledger, first["index"], lambda body: body["data"].update(attempt=7))
    assert get(server, path).status == 404
    home = get(server, "").text
    assert "Failed: do not rely on this evidence" in home and 'class="score"' not in home


def test_a_ledger_that_is_gone_is_not_shown_until_it_is_back(browsed, tmp_path):
    browsed.ok("export", archive := tmp_path / "all.zip")
    with served(browsed, archive) as server:
        archive.rename(tmp_path / "away")
        answer = get(server, "")
        assert answer.status == 503 and "all.zip" in answer.text
        (tmp_path / "away").rename(archive)
        assert browsed.quiz in get(server, "").text


def test_a_ledger_in_postgresql_is_followed(team):
    with served(team) as server:
        assert "No campaign, run or other work" in get(server, "").text
        assert import_run(team, "newer", 5) in get(server, "").text
