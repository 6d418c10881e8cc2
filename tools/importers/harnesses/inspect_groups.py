"""Inspect's metrics that group samples by their metadata: ``grouped()`` and clustered errors."""

from typing import Any

from ....domain.run.part import Part
from ....domain.run.values import Method, Statistic
from ..scores.foreign import members, name_of

STATISTICS: dict[str, Statistic] = {
    "accuracy": "mean",
    "mean": "mean",
    "stderr": "stderr",
    "std": "std",
    "var": "var",
}
_GROUPED_OPTIONS = {"metric", "group_key", "all", "all_label", "name_template"}


def tag_of(options: dict[str, Any]) -> str:
    """Return the key of the metadata by which a metric with these options groups the samples."""
    return str(options.get("group_key") or options.get("cluster") or "")


def tagged_formula(
    name: str, options: dict[str, Any], part: Part
) -> tuple[Statistic, Method | None] | None:
    """Return the statistic and the method of such a metric, or None if it is not known."""
    key = name_of(tag_of(options))
    tags = part.tags.get(key)
    if not tags:
        return None
    if options.keys() == {"cluster"} and name.removeprefix("inspect_ai/") == "stderr":
        return "stderr", Method(kind="clustered", key=key)
    inner = members(options.get("metric"))
    statistic = STATISTICS.get(str(inner.get("name")).removeprefix("inspect_ai/"))
    has_options = any(each is not None for each in members(inner.get("params")).values())
    if statistic is None or has_options or not options.keys() <= _GROUPED_OPTIONS:
        return None
    overall = options.get("all", "samples")
    if overall and name == options.get("all_label", "all"):
        return statistic, Method(kind="macro", key=key) if overall == "groups" else None
    template = str(options.get("name_template", "{group_name}"))
    for group in dict.fromkeys(tags.values()):
        if template.replace("{group_name}", group) == name:
            return statistic, Method(kind="group", key=key, group=group)
    return None
