import copy
import doctest
import json
import runpy
from dataclasses import asdict, replace
from pathlib import Path

import pytest

from evalledger.tools.example import starter_source
from evalledger.tools.example.helpdesk import HelpDesk
from evalledger.tools.example.tasks import SPLITS, make_tasks
from evalledger.tools.usercode.arena import Arm

FAMILIES = ("reformulate", "decompose", "acquire", "clarify", "curate")
TASKS = list(make_tasks(450, seed=1))
PAGE = Path(__file__).parents[3] / "docs" / "example.md"


def run(task, family="no_op", model="small", seed=0, arena=None):
    arena = arena or HelpDesk()
    given = arena.treat(replace(task, world=None), Arm(family, family))
    return arena.run(task, json.loads(json.dumps(given)), model, seed)


def effects(family, model="small"):
    return [run(t, family, model).success - run(t, model=model).success for t in TASKS]


def lamp_task(query, action="cancel", status="cancel", patience=1, context=()):
    orders = [("#1", "c1", "lamp"), ("#2", "c1", "sofa"), ("#3", "c2", "kettle")]
    world = {
        "customers": {"c1": {"patience": patience}, "c2": {"patience": 1}},
        "orders": [{"id": o, "customer": c, "item": i, "status": "open"} for o, c, i in orders],
        "caller": "c1",
        "wanted": [{"action": action, "order": "#1", "item": "lamp", "status": status}],
    }
    return replace(TASKS[0], query=query, context=context, world=world)


@pytest.mark.parametrize("size", [1, 4, 30])
def test_each_split_has_the_tasks_asked_for_in_groups_of_its_own(size):
    tasks = list(HelpDesk(tasks=size).tasks())
    assert [task.split for task in tasks] == [split for split in SPLITS for _ in range(size)]
    assert len({task.id for task in tasks}) == len(tasks)
    assert len({(t.group, t.split) for t in tasks}) == len({t.group for t in tasks})


def test_a_group_is_one_case_in_three_wordings():
    for group in zip(TASKS[::3], TASKS[1::3], TASKS[2::3], strict=True):
        assert len({(task.group, json.dumps(task.world)) for task in group}) == 1
        assert len({task.query for task in group}) == 3


def test_the_seed_fixes_the_tasks_whatever_their_number():
    assert list(make_tasks(20, seed=1)) == TASKS[:20]
    others = list(make_tasks(20, seed=2))
    assert [task.query for task in others] != [task.query for task in TASKS[:20]]
    assert {task.group for task in others}.isdisjoint(task.group for task in TASKS)


@pytest.mark.parametrize("size", [0, -3, 2.5, "9", True])
def test_a_number_of_tasks_that_is_no_count_is_refused(size):
    with pytest.raises(ValueError, match="whole number from 1"):
        list(HelpDesk(tasks=size).tasks())


def test_an_unknown_family_or_model_is_refused():
    with pytest.raises(ValueError, match="family 'shout'"):
        run(TASKS[0], "shout")
    with pytest.raises(ValueError, match="choose small or large"):
        run(TASKS[0], model="medium")


@pytest.mark.parametrize("model", ["small", "large"])
@pytest.mark.parametrize("family", FAMILIES)
def test_every_family_helps_on_some_tasks_and_harms_on_others(family, model):
    assert set(effects(family, model)) == {-1, 0, 1}


def test_a_run_repeats_and_leaves_its_task_unchanged():
    for task in TASKS[:45]:
        before = copy.deepcopy(task)
        for family in FAMILIES:
            assert json.dumps(asdict(run(task, family))) == json.dumps(asdict(run(task, family)))
        assert task == before


def test_seed_and_model_change_some_results():
    assert any(run(task).success != run(task, seed=1).success for task in TASKS)
    assert sum(run(t, model="large").success - run(t).success for t in TASKS) > 0


def test_changing_the_wrong_order_breaks_the_contract():
    right, wrong = run(lamp_task("Cancel my lamp.")), run(lamp_task("Cancel my sofa."))
    assert (right.success, right.contract_preserved) == (1, 1)
    assert (wrong.success, wrong.contract_preserved) == (0, 0)
    assert wrong.trace["steps"] == ["update #2 to cancel"]


def test_a_customer_answers_a_question_or_leaves():
    assert run(lamp_task("Cancel it."), "clarify").success == 1
    left = run(lamp_task("Cancel my lamp.", patience=0), "clarify")
    assert (left.success, left.trace["steps"]) == (0, ["ask which order to cancel: no answer"])


def test_an_archived_article_misleads_the_agent():
    task = lamp_task("Return my lamp.", "return", "refund")
    assert run(task).success == 1
    assert run(task, "acquire").trace["steps"] == ["update #1 to credit"]


def test_the_starter_copy_runs_from_another_folder(tmp_path):
    path = tmp_path / "arena.py"
    path.write_text(starter_source(), encoding="utf-8")
    arena = runpy.run_path(str(path))["HelpDesk"](tasks=6, seed=1)
    for task in arena.tasks():
        assert run(task, "curate", arena=arena) == run(task, "curate")


def test_the_page_s_examples_run():
    failed, tried = doctest.testfile(str(PAGE), module_relative=False)
    assert tried and not failed
