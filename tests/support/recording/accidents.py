"""What happens to a ledger besides its work: erasure, new keys and a lost disk."""

from evalledger.tools.importers.live import record


def erase_and_rotate(space):
    # Tracebacks name the folders of the user's code and of ours.
    space.ok("erase", "--containing", "Traceback", "--reason", "tracebacks name local paths")
    space.ok("key", "rotate", "runner")
    space.ok("key", "rotate", "log")


def lose_history(space):
    space.ok("export", "backup.zip")
    with space.entered(), record("lost", tasks=["a"]) as run:
        run.result("a", 1)
    for path in space.folder.glob("evalledger.db*"):
        path.unlink()
    space.ok("recover", "backup.zip", "--reason", "the disk failed")
