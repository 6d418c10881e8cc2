"""Real files of harnesses, copied into ``{out}`` by a campaign's command."""

import json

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


def copying(space, name, ids, metric):
    source = json.dumps(str(shared.data("evals", "lm-eval", name)))
    (space.folder / "campaign.toml").write_text(CAMPAIGN.format(source=source, metric=metric))
    (space.folder / "ids.txt").write_text("".join(f"{each}\n" for each in ids))
    return space


def stated(name, task, key):
    [results] = shared.data("evals", "lm-eval", name).glob("*.json")
    return json.loads(results.read_text())["results"][task][key]


def test_the_manuals_example(tmp_path):
    assert "6 completed" in follow("docs/harnesses.md", Workspace(tmp_path))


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
