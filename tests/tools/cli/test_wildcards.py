from pathlib import Path

from evalledger.tools.cli.wildcards import expand_wildcards


def test_verify_expands_a_pattern_that_the_shell_did_not(space):
    for index in (1, 2):
        space.ok("receipt", index, "-o", f"run [1]/{index}.json")
    typed_out = space.ok("verify", "run [1]/1.json", "run [1]/2.json")
    assert space.ok("verify", "run [1]/*.json") == typed_out
    assert "*.txt" in space.ok("verify", "*.txt", code=2)["error"]


def test_a_name_that_exists_is_no_pattern(tmp_path):
    for name in ("a?", "ab"):
        (tmp_path / name).touch()
    assert expand_wildcards([tmp_path / "a?", Path("none*")]) == [tmp_path / "a?", Path("none*")]
    assert expand_wildcards([tmp_path / "?b"]) == [tmp_path / "ab"]


def test_compare_expands_a_pattern_too(space):
    names = ["a.csv", "b.csv", "c.csv"]
    for number, name in enumerate(names):
        (space.folder / name).write_text(f"task,score\nx,1\ny,0.{number}\n")
        if number:  # First a pair, and then a ranking.
            assert space.ok("compare", "*.csv") == space.ok("compare", *names[: number + 1])
