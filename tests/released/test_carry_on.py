"""Work that release 0.1.0 began is carried on to its end by this code, with the same keys."""

import re
import subprocess
import sys

import pytest

from support.campaigns import write_campaign
from support.manual import blocks
from support.workspace import Workspace

SEARCH = """\
import sys
from pydantic import BaseModel
from evalledger.tools.workload import Plan, Variation, Workload, open_workload

class Knob(BaseModel):
    steps: int

class Climb(Workload[Knob]):
    candidate = Knob
    objectives = {"gain": "max"}

    def seeds(self):
        return {"low": {"steps": 1}, "high": {"steps": 5}}

    def variations(self, parent):
        for more in (1, 2):
            yield Variation(f"up.{more}", {"steps": parent.steps + more}, "Take more steps.")

    def evaluate(self, candidate):
        print("evaluated", candidate.steps)
        return {"gain": float(candidate.steps)}

with open_workload(Climb(), "climb") as ports:
    session = ports.benchmark.open(Plan(seeds=2, width=2, max_evaluations=7, max_model_calls=3))
    seeds = [ports.benchmark.evaluate_seed(session, seed) for seed in ports.seeds.load(session)]
    binding = ports.catalog.bind(session, 1, seeds[1])
    ports.benchmark.evaluate_option(binding, "up.1")
    if "finish" in sys.argv:
        ports.benchmark.evaluate_option(binding, "up.2")
        ports.benchmark.close()
"""
FIRST_ROUND = """\
from pathlib import Path
from evalledger.tools.exploration.config import read_exploration
from evalledger.tools.explore import hosting

with hosting(read_exploration(Path("exploration.toml"))) as host:
    host.round("batch-1", "left")
    print(host.id)
"""


def statuses(space):
    return {each["id"]: each["status"] for each in space.ok("list")}


def test_the_first_release_is_not_this_code(first_release, tmp_path):
    space = Workspace(tmp_path)
    found = first_release.python_in(space, "-c", "import evalledger.ledger.judge as m; print(m)")
    assert str(first_release.site) in found.out


def test_unfinished_work_is_carried_on_to_its_end(first_release, tmp_path):
    space, old = Workspace(tmp_path), first_release
    fingerprint = old.ok(space, "init")["fingerprint"]
    old.ok(space, "key", "grant", "approver", "--holder", "compliance")

    # With the same arms on the same tasks, each study would draw a caution about the other.
    write_campaign(space, arena_keys="gated = true")
    arena = (tmp_path / "arena.py").read_text()
    (tmp_path / "gated").mkdir()
    (tmp_path / "gated/other.py").write_text(arena.replace("Count to", "Count down from"))
    gated = (tmp_path / "campaign.toml").read_text().replace('"sums"', '"gated"')
    gated = gated.replace("arena.py", "other.py")
    (tmp_path / "gated/campaign.toml").write_text(gated)
    old.ok(space, "gate", "request", "gated/campaign.toml")

    write_campaign(space)
    campaign = old.ok(space, "run", "--shard", "0/2")["id"]

    (tmp_path / "search.py").write_text(SEARCH)
    begun = old.python_in(space, "search.py")
    assert re.findall(r"evaluated (\d)", begun.out) in (["1", "5", "6"], ["5", "1", "6"]), begun.err

    (tmp_path / "exploration.toml").write_text(blocks("docs/explorations.md", "toml")[0])
    explored = old.python_in(space, "-c", FIRST_ROUND)
    assert explored.code == 0, explored.err
    exploration = explored.out.strip()
    old.ok(space, "seal", "-o", "kept.seal")
    before = statuses(space)
    assert list(before.values()) == ["open"] * 3

    assert space.ok("run")["id"] == campaign
    space.ok("gate", "approve", "--reason", "checked")
    approved = space.ok("run", "gated/campaign.toml")["id"]
    with space.entered():
        printed = subprocess.check_output([sys.executable, "-P", "search.py", "finish"], text=True)
    assert printed == "evaluated 7\n"
    assert space.ok("explore", "exploration.toml")["id"] == exploration

    after = statuses(space)
    assert after.keys() == before.keys() | {approved}
    assert "open" not in after.values()
    assert len(space.ok("log", "--type", "gate.requested")) == 1
    assert len(space.ok("log", "--type", "cell.started")) == 8
    audit = space.ok("audit", "--since", "kept.seal", "--trust", fingerprint)
    assert (audit["verdict"], audit["findings"]) == ("passed", [])


@pytest.mark.parametrize("arena", ["helpdesk:HelpDesk", "lookup:Lookup"])
def test_a_campaign_on_one_of_our_own_arenas_keeps_its_id(first_release, tmp_path, arena):
    space = Workspace(tmp_path)
    first_release.ok(space, "init")
    text = blocks("docs/real-model.md", "toml")[0].replace("lookup:Lookup", arena)
    (space.folder / "campaign.toml").write_text(text)
    assert space.ok("preflight")["id"] == first_release.ok(space, "preflight")["id"]
