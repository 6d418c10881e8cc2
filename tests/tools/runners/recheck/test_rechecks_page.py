from support.manual import blocks, follow, write_tutorial
from support.workspace import Workspace


def test_the_commands_of_the_manual_work(tmp_path):
    space = Workspace(tmp_path).init()
    write_tutorial(space.folder, trials=1)
    space.run("run")
    printed = follow("docs/rechecks.md", space, blocks("docs/rechecks.md", "sh"))
    assert printed.count("Passed: a sample of 59 cells agrees") == 2
    assert "a random sample of its cells agreed with their recheck" in printed
