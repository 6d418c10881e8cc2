"""Harnesses for agents: Harbor, Terminal-Bench 1 and BrowserGym."""

import re
from collections import Counter
from typing import Any

from ....domain.run.assessment import abbreviate_list
from ....ledger.errors import InputError
from ..scores.foreign import (
    count_of,
    dig,
    digest_of,
    items,
    members,
    name_of,
    number,
    objects,
    written,
)
from ..scores.listing import NOT_STATED, Entries, Listing, Statement, TrialRecord
from ..source import Source

# After the task come its seed, and then a counter or, in older versions, six random hex digits.
_EPISODE = re.compile(
    r"(?:\d{4}-\d\d-\d\d_[\d-]+_)?(?P<agent>.+?)_on_(?P<task>.+?)_\d+(?:_\d+|_[0-9a-f]{6})?"
)
_HARBOR_NAME_LENGTH = 32


def _files_in_subfolders(folder: Source, name: str) -> list[Source]:
    found = (child.child(name) for child in folder.children())
    return [file for file in found if file is not None]


def _pass_at_k(stated: object, score: str, part: str = "") -> Entries:
    for k, value in members(stated).items():
        if re.fullmatch(r"[1-9][0-9]{0,3}", k):
            yield Statement(f"pass@{k}", score, value, part, f"pass_at_{k}")


def _is_harbor_job(file: Source | None) -> bool:
    if file is None or "n_total_trials" not in file.members:
        return False
    return isinstance(dig(file.members, "stats", "evals"), dict)


def _is_harbor_trial(file: Source) -> bool:
    keys = file.members.keys()
    return {"task_name", "trial_name"} <= keys and bool({"verifier_result", "task_checksum"} & keys)


def is_harbor(source: Source) -> bool:
    """Whether this is a Harbor job's folder or file, or the file of one of its trials."""
    if not source.is_folder:
        return _is_harbor_job(source) or _is_harbor_trial(source)
    trials = _files_in_subfolders(source, "result.json")
    return _is_harbor_job(source.child("result.json")) or any(map(_is_harbor_trial, trials[:3]))


def read_harbor(listing: Listing) -> Entries:
    """Read the trials' own files, or else the lists of trials in the job's file."""
    source = listing.source
    job, files = source, [source]
    if source.is_folder:
        job, files = source.child("result.json"), _files_in_subfolders(source, "result.json")
    report = listing.read_too(job).members if job and _is_harbor_job(job) else {}
    evals = members(dig(report, "stats", "evals"))
    trials: list[dict[str, Any]] = []
    for file in files:
        # A trial's file that is damaged must not pass for one that is absent.
        file.json()
        if _is_harbor_trial(file):
            trials.append(listing.read_too(file).members)
    trials = trials or objects(report.get("trial_results"), f"{source}: trial_results")
    records = [_harbor_trial(trial, evals) for trial in trials]
    if not records:
        records = [each for key in evals for each in _harbor_listed(listing, key, evals[key])]
    yield from records

    total = count_of(report.get("n_total_trials"))
    if total is not None:
        listing.note_stated_size()
    if total is not None and total != len(records):
        listing.remark(
            "header", f"the job declares {total:,} trials, and {len(records):,} are here"
        )
    if "finished_at" in report and report["finished_at"] is None:
        listing.draft.ending = "killed"
    config = source.child("config.json")
    if attempts := config and count_of(config.members.get("n_attempts")):
        for part in listing.parts.values():
            listing.draft.replan(part, trials=attempts)
    listing.draft.identity = report.get("id") and str(report["id"])
    listing.draft.system = name_of(", ".join(listing.parts))
    for key, entry in evals.items():
        names = list(dict.fromkeys(name for r in records if r.part == key for name in r.scores))
        score = "reward" if "reward" in names or not names else names[0]
        counted = count_of(dig(entry, "n_trials"))
        for metric in map(members, items(dig(entry, "metrics"))):
            if "mean" in metric and len(names) <= 1:
                yield Statement("mean", score, metric["mean"], key, records=counted)
            for name in (name for name in names if name in metric):
                yield Statement(name, name, metric[name], key, records=counted)
        if len(records) >= (counted or 0):
            yield from _pass_at_k(dig(entry, "pass_at_k"), score, key)


def _harbor_trial(trial: dict[str, Any], evals: dict[str, Any]) -> TrialRecord:
    agent = trial.get("agent_info")
    names = [dig(agent, "name"), dig(agent, "model_info", "name"), trial.get("source") or "adhoc"]
    part = "__".join(str(name) for name in names if name)
    if len(evals) == 1:
        [part] = evals
    verified = trial.get("verifier_result")
    scores = {name: number(value) for name, value in members(dig(verified, "rewards")).items()}
    if verified is not None and not scores:
        scores = {"reward": 0.0}
    checksum = trial.get("task_checksum")
    failed = verified is None or trial.get("exception_info") is not None
    content = digest_of(checksum) if checksum else None
    return TrialRecord(trial.get("task_name"), scores, part, failed, content)


def _harbor_listed(listing: Listing, key: str, entry: object) -> list[TrialRecord]:
    """Return the trials that a job's file lists under their rewards and exceptions."""
    exceptions = members(dig(entry, "exception_stats")).values()
    failed = dict.fromkeys(str(trial) for trials in exceptions for trial in items(trials))
    scores: dict[str, dict[str, float | None]] = {trial: {} for trial in failed}
    for name, by_value in members(dig(entry, "reward_stats")).items():
        for value, trials in members(by_value).items():
            try:
                reward = float(value)
            except ValueError:
                raise InputError(f"{listing.source}: the reward {value!r} is no number") from None
            for trial in items(trials):
                scores.setdefault(str(trial), {})[name] = reward
    tasks = {trial: trial.rpartition("__")[0] or trial for trial in scores}
    if cut := sorted({task for task in tasks.values() if len(task) >= _HARBOR_NAME_LENGTH}):
        listing.remark(
            "note",
            f"the job's file cuts the names of tasks short ({abbreviate_list(cut)}); "
            "check the job's folder to keep apart those that begin alike",
        )
    return [TrialRecord(tasks[trial], scores[trial], key, trial in failed) for trial in scores]


def _is_terminal_bench_file(file: Source) -> bool:
    rows = items(file.members.get("results"))
    return bool(rows) and {"trial_name", "task_id", "is_resolved"} <= members(rows[0]).keys()


def is_terminal_bench(source: Source) -> bool:
    """Whether this is a Terminal-Bench 1 result, its run's folder, or a folder of its attempts."""
    return bool(_terminal_bench_files(source))


def _terminal_bench_files(source: Source) -> list[Source]:
    file = source.child("results.json") if source.is_folder else source
    if file is not None:
        return [file] if _is_terminal_bench_file(file) else []
    runs = _files_in_subfolders(source, "results.json")
    if len(runs) < 2 or not all(map(_is_terminal_bench_file, runs)):
        return []
    # Runs of different agents, models or tasks are no attempts of one submission.
    kinds: set[str] = set()
    for run in runs:
        about = Source(run.path.parent).child("run_metadata.json")
        system = about and [about.members.get(key) for key in ("agent_name", "model_name")]
        tasks = sorted({str(dig(row, "task_id")) for row in run.members["results"]})
        kinds.add(digest_of([system or re.sub(r"\d+", "", run.path.parent.name), tasks]))
    return runs if len(kinds) == 1 else []


def read_terminal_bench(listing: Listing) -> Entries:
    """Read every attempt. One that has no verdict is a failure, as it is to the harness."""
    files = _terminal_bench_files(listing.source)
    # Release 0.1.0 took these files for SWE-bench's, and this reading supersedes that one.
    listing.draft.requests.append("terminal-bench")
    for file in files:
        report = listing.read_too(file).members
        rows = objects(report["results"], f"{file}: results")
        verdicts = Counter(row.get("is_resolved") is True for row in rows)
        for row in rows:
            verdict = row.get("is_resolved")
            if not isinstance(verdict, bool | None):
                raise InputError(f"{file}: is_resolved should be true, false or null")
            scores = {"resolved": float(verdict is True)}
            yield TrialRecord(row.get("task_id"), scores, error=verdict is None)
        if (stated := report.get("n_resolved")) not in (None, verdicts[True]):
            listing.remark("header", f"n_resolved is {stated}; {verdicts[True]} rows are resolved")
        if len(files) == 1:
            yield Statement(
                "accuracy", "resolved", report.get("accuracy", NOT_STATED), reducer="each"
            )
            yield from _pass_at_k(report.get("pass_at_k"), "resolved")
        elif (accuracy := written(report.get("accuracy"))) and not accuracy.printed.agrees(
            verdicts[True] / len(rows)
        ):
            given = f"{verdicts[True]} of {len(rows)} are resolved"
            listing.remark("header", f"{file.path.parent.name} states {accuracy.text}; {given}")
    if len(files) > 1:
        names = abbreviate_list(file.path.parent.name for file in files)
        listing.remark("note", f"the folders {names} are taken as attempts of one system")
        yield Statement("accuracy", "resolved", reducer="each")


def is_browsergym(source: Source) -> bool:
    """Whether this folder holds a folder for each episode, with its summary."""
    summaries = _files_in_subfolders(source, "summary_info.json")
    return any("cum_reward" in file.members for file in summaries)


def read_browsergym(listing: Listing) -> Entries:
    """Read each episode's summary. Its task is in the folder's name; no pickle is opened."""
    for folder in listing.source.children():
        name, file = folder.path.name, folder.child("summary_info.json")
        episode = _EPISODE.fullmatch(name)
        if not folder.is_folder or (file is None and episode is None):
            continue
        summary = members(listing.read_too(file).json()) if file else {}
        if name.startswith("_"):
            # AgentLab puts this mark before an episode that it ran again.
            listing.remark("note", f"{name} was set aside by the harness, and is not counted")
            continue
        reward = number(summary.get("cum_reward"))
        failed = reward is None or bool(summary.get("err_msg"))
        task, agent = (episode["task"], episode["agent"]) if episode else (name, "")
        yield TrialRecord(task, {"cum_reward": reward}, agent, failed)
    for agent in listing.parts:
        yield Statement("cum_reward", "cum_reward", part=agent, reducer="each")
