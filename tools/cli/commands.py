"""Every command, by job. A command's module is imported only when that command is called."""

from typing import NamedTuple


class Command(NamedTuple):
    """A command's name, where its code is, and its line in the help."""

    name: str
    target: str
    """``module:attribute`` in this package: a function, or a ``typer.Typer`` of subcommands."""
    summary: str


COMMANDS = {
    "Start": [
        Command("demo", "demo:demo", "Record, audit and report on a toy campaign"),
        Command("init", "init:init", "Open a new ledger; --template adds files to edit"),
    ],
    "Compare systems and decide": [
        Command("run", "campaigns:run", "Seal a campaign's plan and run it, or resume it"),
        Command("preflight", "campaigns:preflight", "Check that a campaign is ready to run"),
        Command("gate", "gate:app", "Ask for, give and withdraw approval to run"),
        Command("abandon", "campaigns:abandon", "Give up an open campaign, on the record"),
        Command("report", "report:report", "Give the figures, computed from audited events"),
        Command("compare", "compare:compare", "Pair two results by task, or rank several"),
    ],
    "Check someone's result": [
        Command(
            "check", "results:check", "Recompute the figures of a result file; needs no ledger"
        ),
        Command("import", "results:import_results", "Record another harness's results"),
    ],
    "Hand over evidence": [
        Command("export", "share:export", "Write an archive, or an excerpt of one result"),
        Command("receipt", "receipt:receipt", "Write one file that proves an event or a stream"),
        Command("seal", "share:seal", "Seal all that is recorded; -o keeps the seal in a file"),
        Command(
            "anchor", "anchor:app", "Choose witnesses and timestamps; prove one seal from another"
        ),
        Command("verifier", "verifier:verifier", "Write a web page that verifies receipts offline"),
    ],
    "Review evidence": [
        Command("verify", "verify:verify", "Verify receipts and excerpts, offline"),
        Command("audit", "audit:audit", "Verify a ledger or an archive, and replay every rule"),
        Command("requirements", "requirements:app", "Write down what you accept as evidence"),
        Command("recheck", "recheck:recheck", "Grade or run a random sample of cells again"),
        Command("sample", "sample:sample", "Show the cells that a seed draws, with their text"),
        Command("review", "review:review", "Sign what you checked of an excerpt, as an outsider"),
        Command("trust", "trust:app", "Remember the fingerprints of other people's ledgers"),
    ],
    "Browse a ledger": [
        Command("list", "listing:list_subjects", "List what can be reported on"),
        Command("view", "view:view", "Browse a ledger, its tasks and their transcripts"),
        Command("show", "show:show", "Show one event in full, or one task side by side"),
        Command("log", "log:log", "List events"),
        Command("why", "why:why", "Show what something rests on, or what rests on it"),
        Command("diff", "diff:diff", "Show what changed between two plans, or two ledger sizes"),
    ],
    "Run it for a team": [
        Command("key", "key:app", "Make, grant, list, rotate and revoke keys"),
        Command("copy", "copy:copy", "Back up a ledger, or move it to or from PostgreSQL"),
        Command("recover", "recover:recover", "Go on from an older backup, on the record"),
        Command("retract", "retract:retract", "Mark results as not to be relied on, with a reason"),
        Command("erase", "erase:erase", "Remove users' text for good, under a signed reason"),
        Command("witness", "witness:app", "Run a witness for other people's ledgers"),
    ],
    "Train a selector, or explore a memory": [
        Command("selector", "selector:app", "Train and freeze a model that picks a treatment"),
        Command("explore", "explore:explore", "Run or resume an exploration of an agent's memory"),
        Command(
            "exploration", "exploration:app", "Serve an exploration's role, or export a case file"
        ),
    ],
}
