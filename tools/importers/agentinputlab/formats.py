"""Recognising agentinputlab's files. The code that checks them is loaded only on a match."""

import json

from ....ledger.errors import InputError
from ..interface import Checked, Format, Options
from ..source import Source
from . import layout

_CONFIG_KEYS = {"benchmark_targets", "driver_revision_sha256", "baseline_arm_id", "driver_id"}
_MANIFEST_KEYS = {"estimand_profile_kind", "benchmarks", "study_id", "arms", "seeds"}
_PART_KEYS = [
    {"plan_hash", "unit_inventories"},
    {"identity_hash", "driver_fingerprint"},
    {"plan_hash", "finished_at_utc"},
]
_LENIENT_LIMIT = 2**25


def _is_campaign(source: Source) -> bool:
    runs = layout.find_runs(source)
    # A folder of several campaigns is left to be walked, which offers each of them in turn.
    return len(runs) == 1 or len({_campaign_key(run) for run in runs}) == 1


def _campaign_key(run: Source) -> str:
    plan, identity = (run.child(name) for name in (layout.PLAN, layout.IDENTITY))
    if plan is None or identity is None:
        return str(run)
    driver = identity.members.get("driver_fingerprint")
    whole_plan = plan.members.get("parent_plan_hash") or plan.members.get("plan_hash")
    return json.dumps([whole_plan, layout.bare(driver)], sort_keys=True)


def _keys(source: Source) -> set[str]:
    """Return a JSON object's keys, also if it repeats one: ``check`` has to say so."""
    if source.is_folder or not source.start.startswith("{"):
        return set()
    if source.document is not None or source.is_json_lines or source.size > _LENIENT_LIMIT:
        return set(source.members)
    try:
        return set(json.loads(source.read()))
    except (ValueError, RecursionError):
        return set()


def _is_config(source: Source) -> bool:
    keys = _keys(source)
    return len(keys & _CONFIG_KEYS) >= 3 and "implementation_id" not in keys


def _is_manifest(source: Source) -> bool:
    return len(_keys(source) & _MANIFEST_KEYS) >= 4


def _is_part(source: Source) -> bool:
    return any(keys <= source.members.keys() for keys in _PART_KEYS)


def _refuse_part(source: Source, options: Options) -> Checked:
    raise InputError(f"{source}: one file of an agentinputlab run; name the whole run directory")


def _check_campaign(source: Source, options: Options) -> Checked:
    from .campaign import check_runs

    return check_runs(layout.find_runs(source))


def _check_config(source: Source, options: Options) -> Checked:
    from .single import check_config

    return check_config(source)


def _check_manifest(source: Source, options: Options) -> Checked:
    from .single import check_manifest

    return check_manifest(source)


RUN = Format(_is_campaign, _check_campaign)
PART = Format(_is_part, _refuse_part)
CONFIG = Format(_is_config, _check_config)
MANIFEST = Format(_is_manifest, _check_manifest)
