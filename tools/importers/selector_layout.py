"""Telling agentinputlab's selector files apart, without loading the code that checks them."""

from .source import Source

_STORED = ("*.v1/*/*/bundle.json", "selector_discovery/*/*/discovery.json")


def layout_of(source: Source) -> str | None:
    """Return ``store``, ``bundle``, ``discovery`` or ``policy``; None for anything else."""
    if source.is_folder:
        return "store" if any(any(source.path.glob(each)) for each in _STORED) else None
    members = source.members
    if "selector_card_id" in members or {"model_payload", "model_hash"} <= members.keys():
        return "bundle"
    if {"training_table", "source_runs"} <= members.keys():
        return "discovery"
    if members.get("artifact") == "agentinputlab.selector_policy_manifest":
        return "policy"
    return None
