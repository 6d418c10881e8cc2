"""The settings that two Inspect runs must share to be compared."""

import re
from collections.abc import Iterator

from ..scores.foreign import digest_of, items, members, name_of, settings_of
from .inspect_records import InspectSpec

_MODEL_GRADED = ("model_graded_qa", "model_graded_fact")
_SHOTS = re.compile(r"(n|num|k)?_?(few_?)?shots?")


def conditions_of(spec: InspectSpec) -> dict[str, str]:
    """Return the grader, the other models, the task's version, the shots and the limits.

    What is not set is given as ``none``, since ``compare`` passes over what one side lacks.
    """
    roles = {role: _names(bound) for role, bound in (spec.model_roles or {}).items()}
    grading = dict.fromkeys(_grading_roles(spec))
    graders = [roles.get(role, spec.model) for role in grading] or [roles.get("grader", "")]
    others = [f"{role} is {roles[role]}" for role in sorted(roles.keys() - {"grader", *grading})]
    conditions: dict[str, object] = {
        "harness": "Inspect",
        "grading model": ", ".join(graders),
        "other model roles": "; ".join(others) or "none",
        "task_version": spec.task_version,
        "limits": ", ".join(_limits(spec)) or "none",
    }
    for name, value in members(spec.task_args).items():
        if _SHOTS.fullmatch(name):
            conditions[name] = value or 0
    for scorer in spec.scorers or ():
        digest = digest_of(scorer.get("options") or {})
        conditions[name_of(f"options of {scorer.get('name')}")] = digest[:16]
    return settings_of(conditions)


def _names(bound: object) -> str:
    """Name the model that fills a role, or the several of a panel."""
    return ", ".join(str(members(each).get("model", each)) for each in items(bound) or [bound])


def _grading_roles(spec: InspectSpec) -> Iterator[str]:
    """Yield the role of each of Inspect's own model graders that is not given its model."""
    for scorer in spec.scorers or ():
        options = members(scorer.get("options"))
        is_own = str(scorer.get("name")).removeprefix("inspect_ai/") in _MODEL_GRADED
        if is_own and not options.get("model"):
            role = options.get("model_role", "grader")
            yield str(members(role).get("name", role))


def _limits(spec: InspectSpec) -> Iterator[str]:
    for name, value in spec.config.model_dump().items():
        if name.endswith("_limit") and value is not None:
            yield f"{name} {value}"
