"""``import evalledger`` gives the common public names."""

import ast
import subprocess
import sys
from importlib import import_module
from importlib.metadata import version

import pytest

import evalledger
from support.shared import ROOT
from support.surface import public_names


def test_type_checkers_are_shown_the_names_that_a_program_gets():
    tree = ast.parse((ROOT / "__init__.py").read_bytes())
    shown = {
        alias.name: getattr(import_module(f"evalledger.{node.module}"), alias.name)
        for node in ast.walk(tree)
        if isinstance(node, ast.ImportFrom) and node.level
        for alias in node.names
    }
    assert shown == {name: getattr(evalledger, name) for name in evalledger.__all__}
    assert set(evalledger.__all__) <= set(dir(evalledger))


def test_a_released_path_gives_the_same_object():
    for module, names in public_names().items():
        for name in set(names) & set(evalledger.__all__):
            assert getattr(import_module(module), name) is getattr(evalledger, name)


def test_a_misspelt_name_is_an_ordinary_error():
    with pytest.raises(ImportError, match="Arenna"):
        from evalledger import Arenna  # noqa: F401


def test_the_module_is_the_command(tmp_path):
    command = [sys.executable, "-m", "evalledger", "--version"]
    printed = subprocess.check_output(command, cwd=tmp_path, text=True)
    assert printed == f"evalledger {evalledger.__version__}\n"
    assert evalledger.__version__ == version("evalledger")
