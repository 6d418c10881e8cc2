"""No choice of a metric's range hides a retry, a retraction or a narrow interval."""

import pytest

from support.cautions import cautions, live, write_coins

EVALUATION = """\
from evalledger import Evaluation, Task

seen = set()

class Quiz(Evaluation):
    def tasks(self):
        return [Task(f"t{{n}}", f"Question {{n}}") for n in range({tasks})]

    def solve(self, task, system, trial):
        n, new = int(task.id[1:]), system.name == "new"
        first = (n, system.name) not in seen
        seen.add((n, system.name))
        if first and ({fails}):
            raise ValueError
        return {value}

    def grade(self, task, output):
        if isinstance(output, list):  # The first grade, and then any later one.
            first = task.id not in seen
            seen.add(task.id)
            return output[not first]
        return output
"""
MARK = 'criteria = [{metric = "m", system = "new", at_least = %s}]'


def ran(space, metrics, value, fails=False, systems=("old", "new"), keys="", tasks=20):
    source = EVALUATION.format(value=value, fails=fails, tasks=tasks)
    (space.folder / "quiz.py").write_text(source)
    names = ", ".join(f'{{name = "{each}"}}' for each in systems)
    (space.folder / "campaign.toml").write_text(
        f'study = "quiz"\nsystems = [{names}]\n{keys}\n'
        f'[evaluation]\nclass = "quiz.py:Quiz"\n[metrics]\n{metrics}\n'
    )
    return space.ok("run")


SECONDS, PASSED = 's = {better = "lower"}\n', "m = {range = [0, 1]}\n"
FASTER = '{"m": 1, "s": (1 if new else 5) + n / 10}'


@pytest.mark.parametrize(
    ("metrics", "value", "fails", "systems", "warns"),
    [
        (SECONDS + PASSED, FASTER, "new and n < 1", ("old", "new"), True),
        (PASSED + SECONDS, FASTER, "new and n < 1", ("old", "new"), False),
        (PASSED + SECONDS, FASTER.replace("1,", "0,"), "new and n < 16", ("old", "new"), True),
        ("m = {range = [0, 100]}", "1", "n < 10", ["new"], True),
        ("m = {range = [0, 100]}", "1", "n < 1", ["new"], False),
        ("m = {range = [0.95, 1]}", "1 if n else [0, 1]", False, ["new"], True),
        ("m = {range = [0.95, 1]}", "1 if n else [7, 1]", False, ["new"], False),
    ],
)
def test_retries(space, metrics, value, fails, systems, warns):
    ran(space, metrics, value, fails, systems)
    assert list(cautions(space, "audit")) == ["campaign.retries"] * warns


@pytest.mark.parametrize(("failures", "warns"), [(8, True), (1, False)])
def test_a_few_retries_do_not_turn_a_gap_in_a_time_that_no_criterion_names(space, failures, warns):
    times = '{"m": int(n >= 10), "s": 90 if n == 19 else 2 - new + n / 100}'
    ran(space, PASSED + SECONDS, times, f"new and n < {failures}")
    assert list(cautions(space, "audit")) == ["campaign.retries"] * warns


@pytest.mark.parametrize(("fails", "warns"), [("n % 12 == 0", True), ("n % 30 == 0", False)])
def test_retries_that_could_take_a_lone_mean_out_of_its_interval(space, fails, warns):
    ran(space, PASSED, "1", fails, ["new"], tasks=60)
    assert list(cautions(space, "audit")) == ["campaign.retries"] * warns


@pytest.mark.parametrize(
    ("metrics", "value", "keys", "warns"),
    [
        ("m = {}", "1", MARK % 0.99, True),
        ("m = {range = [0.98, 1]}", "1", MARK % 0.99, True),
        ("m = {range = [0.5, 1]}", "1", MARK % 0.6, False),
        ("m = {}", "100", MARK % 99, True),
        ("m = {}", "1", MARK % 0.5, False),
        ("m = {}", "int(new and n < 5)", "", True),
        ("m = {}", "int(new and n < 15)", "", False),
        ("m = {}", "n + new / (n + 1)", "", False),
        (PASSED, "int(new and n < 5)", "", False),
        ("m = {}", "5 if new and n < 5 else 1", "", True),
        ("m = {}", "0", (MARK % 0.01).replace("at_least", "at_most"), True),
        ("m = {}", "0.5 if new else 0.25", MARK % 0.49, False),
        ("m = {}", "1 - n / 1000", MARK % 0.98, True),
        ("m = {}", "1 - n / 1000", MARK % 0.5, False),
        ("m = {}", "0.5 + (new + n) / 100", "", True),
        ('m = {unit = "s"}', "0.5 + (new + n) / 100", "", False),
        ('m = {better = "lower"}', "0.5 + (new + n) / 100", "", False),
    ],
)
def test_passes_and_fails_without_a_range(space, metrics, value, keys, warns):
    result = ran(space, metrics, value, keys=keys)
    assert list(cautions(space, "audit")) == ["metric.unranged"] * warns
    assert len(result["cautions"]) == (warns and bool(keys))


@pytest.mark.parametrize(("mark", "warns"), [(0.99, True), (0.5, False)])
def test_an_arenas_own_metric_of_passes_and_fails(space, mark, warns):
    outcome = "from evalledger.tools.arena import Outcome\nreturn Outcome(1, metrics={'m': 1})"
    path = write_coins(space, tasks=10, run=outcome).folder / "campaign.toml"
    path.write_text(f"{(MARK % mark).replace('new', 'clarify')}\n{path.read_text()}")
    space.ok("run")
    assert list(cautions(space, "audit")) == ["metric.unranged"] * warns


@pytest.mark.parametrize(("fails", "warns"), [("new and n < 10", True), (False, False)])
def test_run_says_when_a_met_criterion_rests_on_retries(space, fails, warns):
    ran(space, PASSED, "1", fails, keys=MARK % 0.7)
    said = space.run("run").out
    assert "Met: " in said and ("Caution [campaign.retries]" in said) == warns
    finding = space.ok("report", "quiz")["summary"]["finding"]
    assert finding.endswith("Read the caution before relying on this.") == warns


@pytest.mark.parametrize("metrics", [PASSED, "m = {range = [0, 100]}", "m = {}"])
@pytest.mark.parametrize(("tasks", "warns"), [(range(10), True), ([0], False), ([18, 19], False)])
def test_a_retraction_that_betters_a_mean_by_far(space, metrics, tasks, warns):
    campaign = ran(space, metrics, "int(n >= 10)", systems=["new"])["id"]
    space.ok("retract", campaign, "--reason", "flawed", *(f"--task=t{n}" for n in tasks))
    assert list(cautions(space, "audit")) == ["retraction.favourable"] * warns


def required(space, subject, metric, mark):
    figure = f'[[figures]]\nmetric = "{metric}"\nsystem = "new"\nat_least = {mark}'
    (space.folder / "need.toml").write_text(figure)
    [found] = space.run("report", subject, "--require", "need.toml", "--json").json["requirements"]
    return found["outcome"]


@pytest.mark.parametrize(
    ("metrics", "value"),
    [("m = {}", "1"), ("m = {range = [0.99, 1]}", "1"), ("m = {}", "1 - n / 1e6")],
)
def test_an_owners_range_does_not_meet_a_reviewers_mark(space, metrics, value):
    ran(space, metrics, value)
    assert [required(space, "quiz", "m", mark) for mark in (0.8, 0.99)] == ["met", "not_met"]


@pytest.mark.parametrize(("score", "marks"), [(0.9, (0.6, 0.89)), (100, (60, 99))])
def test_equal_scores_of_a_run_do_not_meet_every_mark_below_them(space, score, marks):
    run = live(space, [score] * 11, system="new")
    assert [required(space, run, "score", mark) for mark in marks] == ["met", "not_met"]


THREE = ("old", "rival", "new")
THREE_SCORES = "int(n < {'old': 0, 'rival': %d, 'new': 12}[system.name])"


@pytest.mark.parametrize(("failing", "warns"), [(range(4, 20), True), (range(4, 8), False)])
def test_failed_attempts_that_could_hide_a_better_rival(space, failing, warns):
    ran(space, PASSED, THREE_SCORES % 4, f"system.name == 'rival' and n in {failing}", THREE)
    found = cautions(space, "audit")
    assert ["rival could be better" in each["message"] for each in found.values()] == [True] * warns


@pytest.mark.parametrize(("count", "warns"), [(16, True), (1, False)])
def test_a_retraction_that_takes_the_lead_from_a_rival(space, count, warns):
    ran(space, PASSED, THREE_SCORES % 17, systems=THREE)
    starts = [each for each in space.ok("log", "--type", "trial.started") if "rival" in str(each)]
    for start in sorted(starts, key=lambda each: int(each["data"]["task"][1:]))[:count]:
        space.ok("retract", start["stream"], "--reason", "flawed")
    said = [each["message"] for each in cautions(space, "audit").values()]
    assert ["the best is new in place of rival" in each for each in said] == [True] * warns
