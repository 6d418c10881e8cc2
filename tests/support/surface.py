"""The public surface as plain data: commands with their parameters, and the names of api.md."""

import dataclasses
import inspect
import re
from importlib import import_module

from pydantic import BaseModel

from evalledger.tools.cli.reference import leaf_commands
from evalledger.tools.runners.campaign.files.campaign_file import (
    ArenaSection,
    ArmSection,
    CampaignFile,
)
from evalledger.tools.runners.workload.benchmark import BenchmarkPort
from evalledger.tools.runners.workload.ports import CatalogPort, EvidencePort, SeedPort
from support.manual import EXAMPLES
from support.shared import ROOT

HANDED_OUT = ("Ledger", "LiveRun", "Host", "Runtime", "Ports")
"""Classes that only the product makes, so that their constructors are no promise."""
PORTS = {
    "benchmark": BenchmarkPort,
    "seeds": SeedPort,
    "catalog": CatalogPort,
    "evidence": EvidencePort,
}
SECTIONS = {"top": CampaignFile, "arena": ArenaSection, "arms": ArmSection}


def public_names():
    """Each module in the table of docs/api.md, with the names in its row."""
    page = (ROOT / "docs/api.md").read_text("utf-8")
    rows = re.findall(r"(?m)^\| `(evalledger[\w.]*)` \|([^|]+)\|", page)
    return {module: re.findall(r"`(\w+)`", names) for module, names in rows}


def surface():
    """Map each name to its parameters, or to None if it takes none.

    A parameter is ``name``, then ``=`` if it may be left out. One that cannot be given by position
    begins with ``*``.
    """
    found = {f"evalledger {name}": list(_takes(command)) for name, command in leaf_commands()}
    for module, names in public_names().items():
        for name in names:
            value = getattr(import_module(module), name)
            found[f"{module}:{name}"] = None if name in HANDED_OUT else _parameters(value)
            if inspect.isclass(value):
                found |= {f"{module}:{name}.{key}": each for key, each in _members(value)}
    for name, port in PORTS.items():
        place = f"evalledger.tools.workload:Ports.{name}"
        found |= {f"{place}.{key}": each for key, each in _members(port)}
    for name, section in SECTIONS.items():
        found[f"campaign file, {name}"] = _parameters(section)
    rules = re.findall(r"(?m)^\| `([\w.]+)` \|", (ROOT / "docs/rules.md").read_text("utf-8"))
    return found | {f"rule {rule}": None for rule in rules}


def promised():
    """The surface, without the members of classes that no code in the manual names."""
    # The reference of events names stored fields, which private members may happen to share.
    pages = [page for page in (ROOT / "docs").glob("*.md") if page.name != "events.md"]
    text = "".join(page.read_text("utf-8") for page in pages)
    code = re.findall(r"(?s)```.*?```|`.*?`", text)
    code += [example.read_text("utf-8") for example in EXAMPLES.rglob("*.py")]
    named = set(re.findall(r"\w+", " ".join(code)))
    return {
        name: takes
        for name, takes in surface().items()
        if (member := name.partition(":")[2].partition(".")[2].split(".")[-1]) in named
        or not member
    }


def breaks(released, now):
    """Say what a program written against ``released`` could no longer do."""
    for name, before in released.items():
        if name not in now:
            yield f"{name} is gone"
            continue
        before, after = before or [], now[name] or []
        places = [[each.strip("=") for each in side if each[0] != "*"] for side in (before, after)]
        if places[1][: len(places[0])] != places[0]:
            yield f"{name} takes other arguments by position"
        old, new = (
            {each.strip("*="): each[-1] == "=" for each in side} for side in (before, after)
        )
        yield from (f"{name} no longer takes {key}" for key in old if key not in new)
        for key, optional in new.items():
            if not optional and old.get(key, True):
                yield f"{name} now needs {key}"


def _takes(command):
    for each in command.params:
        mark = "" if each.required else "="
        if each.param_type_name == "argument":
            yield each.name + mark
        else:
            yield from (f"*{flag}{mark}" for flag in (*each.opts, *each.secondary_opts))


def _parameters(value):
    if not callable(value):
        return None
    if inspect.isclass(value) and issubclass(value, BaseModel):
        # A model has no signature until it is first used.
        fields = value.model_fields.items()
        return [
            f"*{each.alias or name}{'' if each.is_required() else '='}" for name, each in fields
        ]
    try:
        parameters = inspect.signature(value).parameters.values()
    except ValueError:  # An error class that keeps the built-in constructor.
        return None
    return [
        ("*" if each.kind in (each.KEYWORD_ONLY, each.VAR_KEYWORD) else "")
        + each.name
        + ("" if each.default is each.empty and "VAR" not in each.kind.name else "=")
        for each in parameters
    ]


def _members(cls):
    for base in reversed(cls.__mro__):
        if base.__module__.startswith("evalledger") and not base.__module__.endswith(".model"):
            assigned = re.findall(r"self\.(\w+)(?:: [^=\n]+)? = ", inspect.getsource(base))
            for name in {*vars(base), *inspect.get_annotations(base), *assigned} - {"model_config"}:
                if not name.startswith("_"):
                    member = getattr(cls, name, None)
                    field = dataclasses.is_dataclass(cls) and name in cls.__dataclass_fields__
                    method = inspect.isroutine(member) and not field
                    yield name, _parameters(member) if method else None
