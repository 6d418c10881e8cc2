"""What a manifest's study is bound to, and what happens when any of it changes."""

import json
import shutil
import subprocess
import zipfile

import pytest

from evalledger.domain.campaign import aggregates
from evalledger.domain.formats.agentinputlab.config import CONFIG_CHECKSUM_VARIABLE, CONFIG_VARIABLE
from evalledger.tools.cli.studies import loaded_study
from support.agentinputlab import read
from support.builders import MANIFEST, bind, lay_out
from support.campaigns import types


def needing(space, *prerequisites, **metadata):
    manifest = read("campaigns/smoke/manifest.json")
    manifest["prerequisites"] += [
        {"kind": kind, "name": name, "description": "needed"} for kind, name in prerequisites
    ]
    manifest["metadata"] |= metadata
    lay_out(space, "smoke", manifest=manifest)


def plan_id(space, *options):
    return space.ok("preflight", *MANIFEST, *options)["id"]


def blockers(space, *options):
    return space.ok("preflight", *MANIFEST, *options, code=1)["blockers"]


def refusal(space, *arguments, code=2):
    result = space.run(*arguments)
    assert result.code == code, result.out + result.err
    return result.err


def add_to_builders(space, code):
    with (space.folder / "demo_arena.py").open("a") as file:
        file.write(code)


def test_the_option_and_the_variables_name_the_same_plan(space):
    needing(space)
    by_variables = plan_id(space)
    del space.env[CONFIG_CHECKSUM_VARIABLE]
    assert f"{CONFIG_CHECKSUM_VARIABLE} is not set" in refusal(space, "preflight", *MANIFEST)
    del space.env[CONFIG_VARIABLE]
    assert "give --config" in refusal(space, "preflight", *MANIFEST)
    assert plan_id(space, "--config", "config.json") == by_variables


@pytest.mark.parametrize("options", [(), ("--config", "config.json")])
def test_the_checksum_is_checked_before_the_config_is_parsed(space, options):
    needing(space)
    (space.folder / "config.json").write_text("not JSON")
    assert f"not that in {CONFIG_CHECKSUM_VARIABLE}" in refusal(space, "run", *MANIFEST, *options)


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (("campaign.toml", *MANIFEST), "give one of them"),
        (("--config", "config.json"), "add --manifest"),
        (("--parity", "measured"), "set parity in campaign.toml"),
        ((*MANIFEST, "--parity", "loose"), "'exact' or 'measured'"),
        ((*MANIFEST, "--max-attempts", 0), "max_attempts"),
        ((*MANIFEST, "--approver", "abc"), "approvers[0]"),
        ((*MANIFEST, "--shard-index", 0), "both --shard-index and --shard-count"),
        ((*MANIFEST, "--shard-index", -1, "--shard-count", 2), "no shard -1 of 2"),
    ],
)
def test_options_that_do_not_fit_are_refused(space, arguments, advice):
    needing(space)
    assert advice in refusal(space, "run", *arguments)


def test_conditions_go_into_the_plan(space):
    needing(space)
    options = ("--parity", "measured", "--max-attempts", 7, "--approver", "a" * 64)
    ran = space.ok("run", "manifest.json", "--shard", "0/4", *options)
    with space.auditing() as audited:
        plan = aggregates.plan_of(audited.context, ran["id"])
    assert (plan.conditions.parity, plan.conditions.max_attempts) == ("measured", 7)
    assert (plan.conditions.approvers, list(plan.sources)) == (["a" * 64], ["demo_arena.py"])
    assert "runner" in refusal(space, "preflight", *MANIFEST, "--runner", "b" * 64, code=1)


def test_shards_add_up_to_one_campaign(space):
    needing(space)
    first = space.ok("run", *MANIFEST, "--shard", "0/2")
    second = space.ok("run", *MANIFEST, "--shard-index", 1, "--shard-count", 2)
    assert (first["status"], second["status"], first["id"]) == ("open", "closed", second["id"])


def test_an_arena_must_be_declared(space):
    def renamed(name):
        text = json.dumps(read(f"campaigns/smoke/{name}.json"))
        return json.loads(text.replace("tau3.banking_knowledge", "bank"))

    lay_out(space, "smoke", manifest=renamed("manifest"), config=renamed("config"))
    assert "neither built in nor declared" in blockers(space)[0]
    (space.folder / "arenas.toml").write_text('[[arenas]]\nid = "bank"')
    assert plan_id(space, "--arenas", "arenas.toml")
    (space.folder / "arenas.toml").write_text('[[arenas]]\nid = "webarena.external"')
    assert "already defined" in refusal(space, "preflight", *MANIFEST, "--arenas", "arenas.toml")


def test_every_missing_prerequisite_is_a_blocker(space):
    kinds = ("env", "file_env", "directory_env", "executable")
    needing(space, *((kind, f"NO_{kind.upper()}") for kind in kinds))
    space.env |= {"NO_FILE_ENV": str(space.folder), "NO_DIRECTORY_ENV": "config.json"}
    causes = ("is not set", "not name a file", "not name a folder", "no such program")
    for blocker, cause in zip(blockers(space), causes, strict=True):
        assert cause in blocker


def test_files_are_bound_by_content_and_not_by_path(space):
    needing(space, ("directory_env", "DATA"), ("file_env", "INDEX"))
    (space.folder / "here/inner").mkdir(parents=True)
    (space.folder / "here/inner/a.txt").write_text("one")
    space.env |= {"DATA": "here", "INDEX": "here/inner/a.txt"}
    first = plan_id(space)
    shutil.move(space.folder / "here", space.folder / "there")
    space.env |= {"DATA": "there", "INDEX": "there/inner/a.txt"}
    assert plan_id(space) == first
    (space.folder / "there/inner/b.txt").write_text("two")
    assert plan_id(space) != first
    (space.folder / "there/inner/loop").symlink_to("..")
    assert "leads in a circle" in blockers(space)[0]


@pytest.mark.parametrize(
    ("name", "value", "bound"),
    [
        ("MODEL_API_KEY", "x", False),
        ("PGPASSWORD", "x", False),
        ("DATABASE", "postgresql://me:pw@db/x", False),
        ("MAX_TOKENS", "1", True),
    ],
)
def test_a_credential_is_bound_by_presence_only(space, name, value, bound):
    needing(space, ("env", name))
    space.env[name] = value
    first = plan_id(space)
    space.env[name] += "0"
    assert (plan_id(space) != first) == bound


def test_a_checkout_must_be_clean_and_at_its_pinned_commit(space):
    def git(*arguments):
        identity = ("-c", "user.name=t", "-c", "user.email=t@example.org")
        return subprocess.check_output(["git", *identity, *arguments], cwd=code, text=True).strip()

    (code := space.folder / "code").mkdir()
    git("init", "-q")
    git("commit", "-qm", "first", "--allow-empty")
    pins = {"CODE": git("rev-parse", "HEAD")}
    needing(space, ("directory_env", "CODE"), checkout_expected_revisions=pins)
    space.env["CODE"] = str(code)
    assert plan_id(space)
    (code / "new").write_text("")
    assert "untracked files" in blockers(space)[0]
    git("add", "new")
    git("commit", "-qm", "second")
    assert f"check out {pins['CODE']}" in blockers(space)[0]


def test_a_gate_receipt_covers_one_inventory_file(space):
    lay_out(space, "gated")
    bind(space, "UNITS", "units.json", read("campaigns/gated/units.json")[:-1])
    assert "unit_inventory_sha256 is not that of this run" in blockers(space)[0]
    space.env["UNITS_SHA256"] = "0" * 64
    assert "not that in UNITS_SHA256" in blockers(space)[0]


def test_changed_code_behind_the_same_fingerprint_is_named(space):
    needing(space)
    space.ok("run", *MANIFEST, "--shard", "0/4")
    add_to_builders(space, "# edited\n")
    assert "the file demo_arena.py" in refusal(space, "run", *MANIFEST, code=1)


@pytest.mark.parametrize("name", ["config.json", "manifest.json", "demo_arena.py", "data/new"])
def test_a_change_during_a_run_stops_it(space, name):
    needing(space, ("directory_env", "DATA"))
    (space.folder / "data").mkdir()
    space.env["DATA"] = "data"
    add_to_builders(
        space,
        f"""
class checkpoint(Checkpoints):
    def build(self, request):
        with (HERE / {name!r}).open("a") as file:
            file.write(" ")
        return super().build(request)
""",
    )
    assert "changed during the run" in refusal(space, "run", *MANIFEST, code=1)
    assert types(space)[-2:] == ["cell.started", "cell.aborted"]


def test_a_builders_package_and_base_class_are_among_its_sources(space):
    needing(space)
    (space.folder / "kit").mkdir()
    (space.folder / "kit/__init__.py").write_text("")
    (space.folder / "kit/base.py").write_text("class Base: pass")
    with zipfile.ZipFile(space.folder / "more.zip", "w") as archive:
        archive.writestr("zipped_base.py", "class Base: pass")
    add_to_builders(
        space,
        """
import importlib, sys
sys.path.append(str(HERE / "more.zip"))
bases = [importlib.import_module(name).Base for name in ("kit.base", "zipped_base")]
class bridge(Bridges, *bases): pass
""",
    )
    with space.entered(), loaded_study(space.folder / "manifest.json") as study:
        found = set(study.bindings.sources)
    assert found == {"demo_arena.py", "kit/__init__.py", "kit/base.py", "more.zip"}


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("del bridge", "AttributeError"),
        ("bridge = dict", "is no builder"),
        ("Bridges.fingerprint = lambda self: {}", "not empty"),
        ("Bridges.fingerprint = lambda self: {'token': 'x'}", "$.token looks like a credential"),
        ("Bridges.preflight = lambda self, parameters: 'fine'", "a list of sentences"),
        ("Bridges.preflight = lambda self, parameters: exit(0)", "SystemExit"),
        ("import asyncio\ndef bridge(): raise asyncio.CancelledError", "CancelledError"),
    ],
)
def test_a_faulty_builder_is_one_blocker(space, code, cause):
    needing(space)
    add_to_builders(space, code)
    (blocker,) = blockers(space)
    assert blocker.startswith("atomic_bridge builder: ")
    assert cause in blocker


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("Payloads.fingerprint = lambda self: {'revision': 4}", "its fingerprint has the digest"),
        ("Bridges.builder_kind = 'arm_payload'", "its builder_kind is arm_payload"),
        ("[c['bridge_lock'].update(scorer_id='x') for c in CELLS.values()]", "bridge's scorer_id"),
        ("Payloads.build = lambda self, request: {1, 2}", "it gave a set"),
    ],
)
def test_locks_are_checked_again_at_each_use(space, code, cause):
    needing(space)
    add_to_builders(
        space,
        f"""
class checkpoint(Checkpoints):
    def build(self, request):
        {code}
        return super().build(request)
""",
    )
    result = space.run("run", *MANIFEST, "--shard", "0/4", "--max-attempts", 1)
    assert result.code == 3
    assert cause in result.out


def test_code_that_builders_find_through_sys_path_is_part_of_the_plan(space, monkeypatch):
    monkeypatch.setattr("sys.base_prefix", str(space.folder.parent))
    needing(space)
    (space.folder / "src").mkdir()
    (space.folder / "src/team_agent.py").write_text("A = 1")
    add_to_builders(space, "import sys; sys.path.append(str(HERE / 'src')); import team_agent")
    space.ok("run", *MANIFEST, "--shard", "0/4")
    (space.folder / "src/team_agent.py").write_text("A = 2")
    assert "the file src/team_agent.py" in refusal(space, "run", *MANIFEST, code=1)
