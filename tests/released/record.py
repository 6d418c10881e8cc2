"""Write what this release must be able to read for ever, into a new folder beside this file.

    make record

The folder is named for ``evalledger.__version__``. Until that version is published, you may delete
the folder and record it again. Recording needs PostgreSQL, OpenSSL, ssh-keygen and the reference
data. The keys are made for the occasion and thrown away. All tasks and scores are synthetic.
"""

import os
import shutil
import socket
import sys
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from evalledger import __version__
from support.anchors import Outside
from support.recording import accidents, handover, keep, runs, searches, systems, treatments
from support.releases import KNOWN_TYPES
from support.shared import ROOT
from support.stored_bytes import RECORDING_HOST, private_things, unpacked
from support.workspace import Workspace

UNANCHORED = (
    treatments.selector,
    treatments.past_campaign,
    searches.explorations,
    searches.workload,
    runs.runs,
    runs.inspect_runs,
    systems.paired_with_criteria,
    systems.command,
)
ANCHORED = (systems.quiz, treatments.campaigns, accidents.erase_and_rotate)


def record(folder, scratch, outside):
    space = Workspace(scratch / "space")
    space.init("--origin", f"evalledger/{__version__}", "--holder", "owner")
    space.ok("key", "grant", "approver", "--holder", "compliance")
    for step in UNANCHORED:
        step(space)
    outside.serve(space)
    for step in ANCHORED:
        step(space)
    reviewer = handover.write_inputs(space, outside, folder / "inputs", scratch)
    # After the handover, since every later excerpt would warn of the loss.
    accidents.lose_history(space)
    stored = {(event["type"], event["schema"]) for event in space.ok("log")}
    assert stored == KNOWN_TYPES, f"add a step that records {sorted(KNOWN_TYPES - stored)}"

    handover.write_anchors(outside, folder)
    keep.keep_ledger(space, folder)
    keep.keep_receipts(space, outside, folder)
    keep.keep_reports(space, outside, folder)
    keep.keep_pinned(handover.commands(space.fingerprint, reviewer), folder, scratch)
    keep.keep_programs(folder, scratch)


def main():
    destination = Path(__file__).resolve().parent / __version__
    if destination.exists():
        sys.exit(f"{destination} exists. Raise the version, or delete it if it is unpublished.")
    host = socket.gethostname()
    with TemporaryDirectory() as name, ExitStack() as stack:
        scratch = Path(name)
        folder = scratch / "release"
        settings = {"EVALLEDGER_HOME": str(scratch / "home"), "EVALLEDGER_RETRY_WAIT": "0"}
        stack.enter_context(patch.dict(os.environ, settings))
        os.environ.pop("EVALLEDGER_LEDGER", None)
        stack.enter_context(patch("socket.gethostname", return_value=RECORDING_HOST))
        record(folder, scratch, Outside(scratch, stack))
        if found := private_things(unpacked(folder), [host, name, str(ROOT), sys.prefix]):
            sys.exit("\n".join(["Nothing was kept, because:", *found]))
        shutil.move(folder, destination)
    print(f"Recorded {destination}")


if __name__ == "__main__":
    main()
