from evalledger.tools.demo import selector as step
from evalledger.tools.demo.stage import Stage


def test_the_demo_states_the_effects_that_the_report_finds(space, tmp_path, monkeypatch):
    monkeypatch.setattr(step, "_DISCOVERY_TASKS", 6)
    monkeypatch.setattr(step, "_TEST_TASKS", 6)
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    with space.writing() as writer:
        lines = step.selector(Stage(str(space.ledger), space.home, writer, scratch, 1))
    report = space.ok("report", "selector-test", "--strict")
    [found] = report["policy"]
    assert f"{found['against_no_op']['effect']:+.3f}" in lines[1]
    assert f"{found['against_locked_best']['effect']:+.3f}" in lines[2]
