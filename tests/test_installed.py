"""The product as it is installed, away from the checkout."""

import json
import os
import shutil
import subprocess
import sys
import zipfile

from support.shared import ROOT
from support.workspace import Workspace

LAYERS = ("domain", "ledger", "projections", "tools")
FRONT_DOOR = ("__init__.py", "__main__.py", "py.typed")
FRONT_DOOR_USE = """
import sys, evalledger
assert not [name for name in sys.modules if name.startswith(("evalledger.", "pydantic"))]
from evalledger import Arena, Task, open_ledger, record
print(evalledger.__file__)
"""
# The demo is slow, so one run gives both its text and its JSON.
IN_BOTH_FORMS = """
import json, pathlib
from evalledger.tools.cli import demo, main, output

def finish(data, blocks, **options):
    pathlib.Path("data.json").write_text(json.dumps(data, allow_nan=False))
    output.finish(data, blocks, **options)

demo.finish = finish
main.main()
"""


def test_the_wheel_holds_the_whole_tree_and_its_demo_works(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    for layer in LAYERS:
        shutil.copytree(ROOT / layer, source / layer, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", *FRONT_DOOR):
        shutil.copy(ROOT / name, source)
    tree = {
        f"evalledger/{path.relative_to(source).as_posix()}"
        for layer in LAYERS
        for path in (source / layer).rglob("*")
        if path.is_file()
    } | {f"evalledger/{name}" for name in FRONT_DOOR}
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", tmp_path, source]
    subprocess.run(build, check=True, capture_output=True, cwd=tmp_path)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if name.startswith("evalledger/")} == tree
        wheel.extractall(site)

    space = Workspace(tmp_path / "user")
    space.env["PYTHONPATH"] = str(site)
    where = [sys.executable, "-c", FRONT_DOOR_USE]
    found = subprocess.check_output(where, env=os.environ | space.env, cwd=space.folder, text=True)
    assert found.startswith(str(site))

    # What an earlier demo left in the folder.
    space.init("--origin", "evalledger-demo/earlier")
    for name in ("report.html", "launch.zip"):
        (space.folder / name).write_text("earlier")
    demo = [sys.executable, "-P", "-c", IN_BOTH_FORMS, "demo", ".", "--units", "6"]
    out = subprocess.check_output(demo, env=os.environ | space.env, cwd=space.folder, text=True)
    data = json.loads((space.folder / "data.json").read_text())
    assert "Passed" in out and "event.signature" in out, out
    assert data["edited_copy"]["verdict"] == "failed"
    assert data["criteria"]["outcome"] == "met" and "Met: candidate-v2" in out
    assert "toy" in (space.folder / "report.html").read_text()
    [earlier] = space.folder.glob("earlier-*.db")
    assert space.ok("audit", earlier)["fingerprint"] == space.fingerprint

    assert space.ok("audit", "--strict", "--trust", data["fingerprint"])["verdict"] == "passed"
    [tested] = space.ok("report", "selector-test")["policy"]
    for rival in ("against_no_op", "against_locked_best"):
        assert f"{tested[rival]['effect']:+.3f} (95% interval" in out
    assert space.ok("list")[0]["id"] == data["id"]
    assert space.ok("report", data["id"])["cells"]["completed"] == 6
    outsider = data["outsider"]
    assert outsider["excerpt"] == "launch.zip"
    review = ("--review", outsider["review"], "--reviewer", outsider["reviewer"])
    [vouched] = space.ok("verify", outsider["excerpt"], *review)["reviews"]
    assert vouched["recheck"]["sampled"] == 59 and len(vouched["requirements"]) == 5


def test_the_demo_leaves_a_ledger_of_ones_own_alone(space):
    result = space.run("demo", ".")
    assert result.code == 2 and "of your own" in result.err
    assert space.ok("audit")["fingerprint"] == space.fingerprint
