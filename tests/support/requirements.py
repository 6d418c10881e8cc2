"""Applying requirements from the command line, as a reviewer does."""

from support.systems import write_comparison
from support.workspace import Workspace

EXITS = {"met": 0, "not_met": 4, "unknown": 3}
FAIL_ONCE = "if task.id == 't01' and system.name == 'old' and first_time('t01'): raise OSError()"


def approved_comparison(folder, holder="compliance", **options):
    """Run a gated comparison that ``holder`` approved, in a ledger whose other keys are ana's."""
    space = Workspace(folder).init("--holder", "ana")
    space.ok("key", "grant", "approver", "--holder", holder)
    write_comparison(space, evaluation_keys="gated = true", **options)
    space.ok("gate", "request")
    space.ok("gate", "approve")
    space.id = space.run("run", "--json").json["id"]
    return space


def excerpt(space, subject, name="e.zip", *options):
    (space.folder / name).unlink(missing_ok=True)
    space.ok("export", name, "--only", subject, "--withhold-erasable", *options)
    return name


def receipt(space, reference, *options):
    space.ok("receipt", reference, "-o", "r.json", *options)
    return "r.json"


def outcome(space, text, *command, code=None):
    """Return the outcome and the reason of one requirement, having checked the exit code."""
    (space.folder / "req.toml").write_text(text)
    result = space.run(*command, "--require", "req.toml", "--json")
    [found] = result.json["requirements"]
    assert result.code == (EXITS[found["outcome"]] if code is None else code), result.out
    assert found["name"] in text
    return f"{found['outcome']}: {found['reason']}"


def figure(system, mark, metric="accuracy", more='on = "estimate"'):
    return f'[[figures]]\nmetric = "{metric}"\nsystem = "{system}"\nat_least = {mark}\n{more}\n'
