"""What is not a sound ledger gets words and an exit code, from readers and writers alike."""

import random
import sqlite3
import zipfile
from contextlib import closing

import pytest

from support.tamper import execute


def foreign(path, _):
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("CREATE TABLE events (x)")


def edited(sql):
    def make(path, good):
        path.write_bytes(good)
        execute(path, sql)

    return make


LEDGERS = {
    "there is no ledger": lambda path, good: None,
    "is empty": lambda path, good: path.write_bytes(b""),
    "cut short or damaged": lambda path, good: path.write_bytes(good[: len(good) // 2]),
    "neither a ledger": lambda path, good: path.write_text("task,score\n"),
    "some other SQLite database": foreign,
    "upgrade evalledger": edited("PRAGMA user_version = 3"),
    "lacks its seals table": edited("DROP TABLE seals"),
}


@pytest.mark.parametrize("command", ["audit", "list", "seal"])
@pytest.mark.parametrize("words", LEDGERS)
def test_a_file_that_is_no_ledger_is_named_and_left_alone(space, words, command):
    path = space.folder / "bad.db"
    LEDGERS[words](path, space.ledger.read_bytes())
    before = path.read_bytes() if path.exists() else None
    result = space.run(command, "--ledger", "bad.db", "--json")
    assert result.code == (1 if words in ("cut short or damaged", "lacks its seals table") else 2)
    assert words in result.err and "bad.db" in result.json["error"]
    assert (path.read_bytes() if path.exists() else None) == before


def test_random_damage_to_a_database_or_a_zip_never_ends_in_a_traceback(space):
    space.ok("export", "good.zip")
    root = space.ok("audit")["root"]
    chance = random.Random(2)
    for source in ("evalledger.db", "good.zip"):
        good = (space.folder / source).read_bytes()
        used = [place for place, byte in enumerate(good) if byte]
        for number in range(120):
            damaged = bytearray(good)
            for place in chance.sample(used, 2):
                damaged[place] = chance.randrange(256)
            (space.folder / f"bad{number}").write_bytes(damaged)
            result = space.run("audit", f"bad{number}", "--json")
            assert result.code in (1, 2, 3) or result.json["root"] == root


@pytest.mark.parametrize("name", ["events.jsonl", "seal"])
def test_line_ends_that_git_converted_are_named(space, name):
    space.ok("export", "out")
    path = space.folder / "out" / name
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    result = space.run("audit", "out")
    assert result.code == 2 and "CRLF" in result.err and ".gitattributes" in result.err


@pytest.mark.parametrize(
    ("name", "damage", "code"),
    [
        ("events.jsonl", lambda data: data[:-1], 1),
        ("events.jsonl", lambda data: data[:-500], 1),
        ("events.jsonl", lambda data: data + b"\n", 1),
        ("events.jsonl", lambda data: b"", 1),
        ("events.jsonl", lambda data: b"x" * 10**6, 1),
        ("events.jsonl", None, 1),
        ("seal", lambda data: b"", 1),
        ("seal", None, 3),
    ],
)
def test_a_damaged_archive_does_not_pass(space, name, damage, code):
    space.ok("export", "out")
    path = space.folder / "out" / name
    path.write_bytes(damage(path.read_bytes())) if damage else path.unlink()
    assert space.run("audit", "out").code == code


@pytest.mark.parametrize("entry", ["../evil", "/evil", "a/../../evil", "..\\evil", "C:\\evil"])
def test_a_zip_with_a_path_that_escapes_is_refused(space, entry):
    space.ok("export", "out.zip")
    with zipfile.ZipFile(space.folder / "out.zip", "a") as archive:
        archive.writestr(entry, "x")
    result = space.run("audit", "out.zip")
    assert result.code == 2 and "outside the archive" in result.err


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["init"], "exists already"),
        (["init", "--ledger", "b.db", "--origin", "a b"], "white space"),
        (["audit", "--trust", "abc"], "64 hex digits"),
        (["audit", "--since", "evalledger.db"], "not a seal"),
        (["export", "home"], "exists already"),
        (["export", "evalledger.db/out.zip"], "cannot write"),
        (["seal", "--ledger", "home"], "only read"),
        (["seal", "-o", "evalledger.db"], "would overwrite"),
        (["report", "x", "-o", "evalledger.db"], "must end in"),
        (["report", "x", "--at", "99"], "never had 99"),
        (["show", "99"], "there are 3, from 0"),
        (["audt"], "Did you mean 'audit'"),
        (["audit", "--jobs", "0"], "--help"),
    ],
)
def test_wrong_usage_exits_with_2_and_one_json_value(space, arguments, words):
    before = space.ledger.read_bytes()
    result = space.run("--json", *arguments)
    assert result.code == 2 and words in result.json["error"]
    assert space.ledger.read_bytes() == before
