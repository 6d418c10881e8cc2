"""Real files of harnesses, copied into ``{out}`` by a campaign's command."""

import gzip
import json

import pytest

from evalledger.tools.importers.harnesses.usage import inspect_usage, tau2_usage
from support import shared
from support.forger import Forger
from support.manual import follow
from support.workspace import Workspace

CAMPAIGN = """\
study = "copied"
systems = [{{ name = "model" }}]
[evaluation]
command = ["cp", "-RL", {source}, "{{out}}"]
tasks = "ids.txt"
[metrics]
"{metric}" = {{ range = [0, 1] }}
"""


def copying(space, name, ids, metric, harness="lm-eval"):
    source = json.dumps(str(shared.data("evals", harness, name)))
    (space.folder / "campaign.toml").write_text(CAMPAIGN.format(source=source, metric=metric))
    (space.folder / "ids.txt").write_text("".join(f"{each}\n" for each in ids))
    return space


def stated(name, task, key):
    [results] = shared.data("evals", "lm-eval", name).glob("*.json")
    return json.loads(results.read_text())["results"][task][key]


def test_the_manuals_example(tmp_path):
    assert "240 completed" in follow("docs/harnesses.md", Workspace(tmp_path))


def test_a_metric_names_one_of_lm_evals_filters(space):
    metric = "exact_match,flexible-extract"
    copying(space, "gsm8k-two-filters", range(10), metric).ok("run")
    [arm] = Forger(space).find("campaign.closed").data["arms"]
    assert arm["mean"] == stated("gsm8k-two-filters", "gsm8k", metric)


def test_a_metric_that_fits_two_filters_is_refused(space):
    ran = copying(space, "gsm8k-two-filters", range(10), "exact_match").run("run")
    assert ran.code == 3
    assert "'exact_match,strict-match', 'exact_match,flexible-extract'" in ran.out


def test_ids_that_several_tasks_share_need_the_tasks_name(space):
    ran = copying(space, "negotiationtom-group", range(20), "acc").run("run")
    assert (ran.code, "write the ids in evaluation.tasks as" in ran.out) == (3, True)
    space.ok("abandon", "copied")
    ids = [f"negotiationtom_belief/{n}" for n in range(20)]
    assert copying(space, "negotiationtom-group", ids, "acc").ok("run")["completed_now"] == 20


def test_inspects_tokens_reach_the_report(space):
    copying(space, "arc-claude-sonnet-4.json", range(1, 6), "choice", "inspect").ok("run")
    outputs = Forger(space).all("output.recorded")
    # The log's own header states these totals.
    assert sum(each.data["usage"]["input_tokens"] for each in outputs) == 529
    assert sum(each.data["usage"]["output_tokens"] for each in outputs) == 851
    assert "276" in space.run("report", "copied").out


def test_the_cost_of_tau2s_agent_is_recorded_with_its_trial(space):
    name = "gpt-4.1-telecom-5tasks-4trials.json.gz"
    with gzip.open(shared.data("evals", "tau2-bench", name)) as file:
        firsts = [each for each in json.load(file)["simulations"] if each["trial"] == 0]
    copying(space, name, [each["task_id"] for each in firsts], "reward", "tau2-bench").ok("run")
    costs = [each.data["usage"]["cost_usd"] for each in Forger(space).all("output.recorded")]
    assert costs == pytest.approx([each["agent_cost"] for each in firsts])


def test_usage_is_that_of_the_evaluated_system_alone():
    ours = {"input_tokens": 5, "input_tokens_cache_read": 100, "output_tokens": 2}
    used = {"ours": ours, "judge": {"input_tokens": 9, "total_cost": 1}}
    assert inspect_usage(used, "ours") == {"input_tokens": 105, "output_tokens": 2}
    turns = [{"role": role, "usage": {"prompt_tokens": 7}} for role in ("user", "assistant")]
    assert tau2_usage(0.25, turns) == {"input_tokens": 7, "cost_usd": 0.25}


@pytest.mark.parametrize("cost", [None, 0, -1, float("nan"), float("inf"), "free", [1]])
def test_a_cost_that_is_no_amount_is_unknown(cost):
    assert tau2_usage(cost, None) == {}
