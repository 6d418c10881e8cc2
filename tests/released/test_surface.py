"""A program written against a release keeps working."""

import json
import re
from importlib import import_module
from pathlib import Path

import pytest

from evalledger.tools.example import starter_source
from support.manual import EXAMPLES
from support.shared import ROOT
from support.surface import breaks, public_names, surface

SURFACES = sorted(Path(__file__).parent.glob("*/surface.json"))


@pytest.mark.parametrize("path", SURFACES, ids=lambda path: path.parent.name)
def test_no_name_argument_or_flag_has_gone(path):
    assert list(breaks(json.loads(path.read_bytes()), surface())) == []


@pytest.mark.parametrize(
    ("now", "faults"),
    [
        (["a", "b=", "*c="], []),
        (["a=", "b=", "d=", "*c=", "*e="], []),
        (["a", "b=", "c="], []),
        (["a", "b="], ["f no longer takes c"]),
        (["a", "b", "*c="], ["f now needs b"]),
        (["a", "b=", "*c=", "*d"], ["f now needs d"]),
        (["a", "d=", "b=", "*c="], ["f takes other arguments by position"]),
        (["a", "*b=", "*c="], ["f takes other arguments by position"]),
    ],
)
def test_a_break_is_told_from_an_addition(now, faults):
    assert list(breaks({"f": ["a", "b=", "*c="]}, {"f": now, "g": None})) == faults


def test_some_release_has_a_surface():
    assert SURFACES


def test_a_lost_name_is_a_break():
    assert list(breaks({"f": None}, {})) == ["f is gone"]


def test_the_api_page_lists_what_each_module_exports():
    for module, names in public_names().items():
        assert sorted(getattr(import_module(module), "__all__", names)) == sorted(names), module


def test_the_manual_and_the_example_import_only_public_names():
    pages = [page for page in (ROOT / "docs").glob("*.md") if page.name != "architecture.md"]
    pages += [ROOT / "README.md", *EXAMPLES.rglob("*.py")]
    text = starter_source() + "".join(page.read_text("utf-8") for page in pages)
    public = public_names()
    private = [
        f"{module}.{name}"
        for module, names in re.findall(r"from (evalledger[\w.]*) import ([\w, ]+)", text)
        for name in re.findall(r"\w+", names)
        if name not in public.get(module, ())
    ]
    assert private == []
