"""tau2-bench: simulations under a header, and the leaderboard's ``submission.json`` beside them."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from ....domain.run.assessment import abbreviate_list
from ....domain.run.printed import is_number
from ....domain.run.values import Formula, Stated
from ....ledger.errors import InputError
from ..interface import Options
from ..scores import Draft, run_format
from ..scores.claims import too_few_trials
from ..scores.foreign import Foreign, dig, digest_of, items, members, name_of, settings_of
from ..source import Source
from .tau import MAX_K, Reward
from .usage import tau2_usage


class _Participant(Foreign):
    implementation: str | None = None
    llm: str | None = None
    llm_args: Any = None


class _Environment(Foreign):
    domain_name: str | None = None


class _Info(Foreign):
    git_commit: str | None = None
    num_trials: int | None = None
    max_steps: int | None = None
    seed: int | None = None
    retrieval_config: Any = None
    audio_native_config: Any = None
    agent_info: _Participant = _Participant()
    user_info: _Participant = _Participant()
    environment_info: _Environment = _Environment()


class _Header(Foreign):
    timestamp: str | None = None
    info: _Info = _Info()
    tasks: list[dict[str, Any]] | None = None
    simulations: list[Any] | None = None


class _Reward(Foreign):
    reward: Reward | None
    reward_basis: list[str] | None = None


class _Simulation(Foreign):
    id: int | str | None = None
    task_id: int | str | None = None
    trial: int | None = None
    termination_reason: str | None = None
    reward_info: _Reward | None = None
    messages: Any = None
    agent_cost: Any = None


def _recognises(source: Source) -> bool:
    if "simulations" in source.members or _simulation_folder(source):
        return True
    return any("reward_info" in members(record) for record in items(source.document))


def _simulation_folder(source: Source) -> Source | None:
    """Return the folder in which a voice run keeps its simulations, one to a file."""
    if not {"info", "tasks"} <= source.members.keys():
        return None
    folder = Source(source.path.parent).child("simulations")
    return folder if folder and folder.is_folder else None


def _read(source: Source, options: Options) -> Draft:
    draft = Draft("tau2-bench", source, options)
    header = _Header.parse(source.members or {"simulations": source.document}, str(source))
    info, domain = header.info, header.info.environment_info.domain_name
    draft.system = name_of(info.agent_info.llm or "")
    draft.settings = settings_of(
        {"agent": info.agent_info.implementation, **info.plain(), "started": header.timestamp}
    )
    draft.conditions = settings_of(
        {
            "harness": "tau2-bench",
            "domain": domain,
            "user simulator": info.user_info.llm,
            "kind of user": info.user_info.implementation,
            "max_steps": info.max_steps,
        }
    )
    if header.timestamp:
        draft.identity = f"{header.timestamp} {domain} {draft.system}"
    _add_simulations(draft, source, header)

    stated = _submitted(draft, source, info)
    for k in range(1, MAX_K + 1):
        formula = Formula(score="reward", reducer=f"pass_hat_{k}")
        unknown = too_few_trials(formula, draft.parts, k)
        if k == 1 or k in stated or (draft.parts[0] and not unknown):
            draft.figure(f"pass^{k}", formula, stated=stated.get(k), unknown=unknown)
    draft.figure("average_reward", Formula(score="reward", reducer="each"))
    return draft


def _add_simulations(draft: Draft, source: Source, header: _Header) -> None:
    tasks = {name_of(task.get("id")): digest_of(task) for task in header.tasks or ()}
    part = draft.part(ids=tasks, trials=header.info.num_trials or 1)
    rows = draft.parts[part]
    endings: Counter[str] = Counter()
    nameless = 0
    for place, record in _records(draft, source, header):
        simulation = _Simulation.parse(record, place)
        nameless += simulation.task_id is None
        task = simulation.id if simulation.task_id is None else simulation.task_id
        if task is None:
            raise InputError(f"{place}: has neither task_id nor id; export the run again")
        endings[name_of(simulation.termination_reason or "not given")] += 1
        crashed = simulation.termination_reason == "infrastructure_error"
        reward = None if crashed else simulation.reward_info
        basis = reward and reward.reward_basis
        draft.add(
            part,
            task,
            simulation.trial or 0,
            {"reward": reward and reward.reward},
            error=crashed,
            content=tasks.get(name_of(task)),
            grader=name_of("+".join(sorted(basis))) if basis else None,
            transcript={"messages": simulation.messages},
        )
        if usage := tau2_usage(simulation.agent_cost, simulation.messages):
            draft.usage[name_of(task), name_of(simulation.trial or 0)] = usage
    draft.fields["terminations"] = dict(endings)
    most = rows.most_tries
    if nameless:
        draft.remark("header", f"{nameless:,} simulations name no task, so each counts as one")
        rows.listed = {}
    if not tasks or (nameless and len(rows.tried) > len(tasks)):
        draft.replan(part, tasks=len(rows.tried))
    if header.info.num_trials is None:
        draft.replan(part, trials=max(1, most))
    elif 0 < most < header.info.num_trials:
        draft.remark(
            "header",
            f"the header declares {header.info.num_trials} trials; no task has more than {most}",
        )
    if rows.errors:
        draft.remark("note", "as in tau2-bench, infrastructure errors are left out of pass^k")


def _records(draft: Draft, source: Source, header: _Header) -> Iterator[tuple[str, object]]:
    folder = None if header.simulations else _simulation_folder(source)
    if folder is None:
        for position, record in enumerate(header.simulations or (), 1):
            yield f"{source}, simulation {position}", record
        return
    draft.companions.append(folder)
    for file in folder.children():
        if file.start.startswith("{") or ".json" in file.path.suffixes:
            # A fresh Source, since the one read would keep the whole conversation in memory.
            draft.companions.append(file)
            yield str(file), Source(file.path).json()


def _submitted(draft: Draft, source: Source, info: _Info) -> dict[int, Stated]:
    """Return what the submission states of this run, by k, and remark on where it differs."""
    folder = source.path.resolve().parent
    above = [each.parent for each in (folder, folder.parent) if each.name == "trajectories"]
    found = (Source(each).child("submission.json") for each in (folder, *above))
    submission = next(filter(None, found), None)
    if submission is None:
        return {}
    submission.json()
    draft.companions.append(submission)
    domain, results = info.environment_info.domain_name or "", _stated(submission)
    if domain not in results:
        draft.remark("submission", f"submission.json states nothing for the domain {domain!r}")
    if others := [name for name in results if name != domain]:
        draft.remark(
            "note", f"this file holds no records for submission.json's {abbreviate_list(others)}"
        )
    simulator = members(submission.members.get("methodology")).get("user_simulator")
    for role, named, used in (
        ("user simulator", simulator, info.user_info.llm),
        ("model", submission.members.get("model_name"), info.agent_info.llm),
    ):
        if isinstance(named, str) and used and _model_words(named) != _model_words(used):
            draft.remark(
                "submission", f"submission.json names {named} as {role}; the header names {used}"
            )
    for name, named, used in _settings(submission.members, info):
        if None in (named, used) or named == used:
            continue
        if _model_words(str(named)) != _model_words(str(used)):
            draft.remark(
                "submission", f"submission.json gives {named} as {name}; the header has {used}"
            )
    return results.get(domain, {})


def _settings(submission: dict[str, Any], info: _Info) -> Iterator[tuple[str, object, object]]:
    """Yield each setting's name, what the submission states of it, and what the header does."""
    domain, voice = info.environment_info.domain_name or "", info.audio_native_config
    arguments = info.agent_info.llm_args
    effort = dig(arguments, "reasoning_effort") or dig(arguments, "reasoning", "effort")
    # "enabled" names no level.
    if (stated := submission.get("reasoning_effort")) != "enabled":
        yield "reasoning_effort", stated, effort or dig(voice, "reasoning_effort")
    stated = dig(submission, "results", domain, "retrieval_config")
    yield "retrieval_config", stated, info.retrieval_config
    for name in ("provider", "model", "tick_duration_seconds", "max_steps_seconds"):
        yield name, dig(submission, "voice_config", name), dig(voice, name)


def _model_words(name: str) -> list[str]:
    """Reduce a model's name to what a provider's prefix, a date and spelling leave of it."""
    bare = re.sub(r"20\d\d-?\d\d-?\d\d", "", name.rpartition("/")[2].casefold())
    return sorted(re.findall(r"[a-z]+|\d+", bare))


def _stated(submission: Source) -> dict[str, dict[int, Stated]]:
    found: dict[str, dict[int, Stated]] = {}
    for domain, figures in members(submission.members.get("results")).items():
        for k in range(1, MAX_K + 1):
            if (value := members(figures).get(f"pass_{k}")) is None:
                continue
            if not is_number(text := f"{value}%"):
                raise InputError(f"{submission}: results.{domain}.pass_{k} should be a number")
            found.setdefault(domain, {})[k] = Stated(text=text, by="submission")
    return found


def _is_submission(source: Source) -> bool:
    results = members(source.members.get("results"))
    return any("pass_1" in members(figures) for figures in results.values())


def _read_submission(source: Source, options: Options) -> Draft:
    draft = Draft("tau2-submission", source, options)
    draft.system = name_of(source.members.get("model_name") or "")
    unknown = "a submission holds no records; check the folder that has its trajectories too"
    for domain, figures in _stated(source).items():
        part = draft.part(domain)
        for k, stated in figures.items():
            formula = Formula(score="reward", pools=[[part]], reducer=f"pass_hat_{k}")
            draft.figure(f"pass^{k}", formula, {"domain": domain}, stated, unknown)
    return draft


FORMAT = run_format(_recognises, _read)
SUBMISSION = run_format(_is_submission, _read_submission)
