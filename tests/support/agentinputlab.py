"""The agentinputlab campaigns and cases in the reference data."""

import json
from hashlib import sha256

import pytest

from evalledger.domain.formats.agentinputlab.config import ArenaConfig
from evalledger.domain.formats.agentinputlab.manifest import Manifest
from evalledger.domain.formats.agentinputlab.plan import CellPlan
from support.shared import data

ROOT = data("agentinputlab")


def read(path):
    return json.loads((ROOT / path).read_bytes())


def lines(path):
    return [json.loads(line) for line in (ROOT / path).read_bytes().splitlines()]


def file_digest(path):
    return sha256((ROOT / path).read_bytes()).hexdigest()


EXPECTED = read("expected.json")
CAMPAIGNS = sorted(EXPECTED["runs"])


def cases(kind, keep=lambda case: True):
    found = [case for case in EXPECTED["cases"] if case["kind"] == kind and keep(case)]
    return [pytest.param(case, id=case["name"]) for case in found]


def run_dir(name):
    return ROOT / EXPECTED["runs"][name]["run_dir"]


def manifest_of(name):
    return Manifest.parse(read(f"campaigns/{name}/manifest.json"), name)


def config_of(name):
    return ArenaConfig.parse(read(f"campaigns/{name}/config.json"), name)


def plan_of(name):
    """Return the whole plan, from the campaign's manifest and inventory files."""
    manifest, environment = manifest_of(name), read(f"campaigns/{name}/environment.json")
    inventories = {
        target.key: read(environment[target.unit_inventory_env]["file"])
        for target in manifest.benchmarks
        if target.unit_inventory_env
    }
    return CellPlan(manifest, inventories)
