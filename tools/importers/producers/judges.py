"""Harnesses with a judge: DeepEval, promptfoo, MT-Bench, AlpacaEval."""

import math
from collections import Counter
from typing import Any

from ....domain.run.assessment import abbreviate_list
from ....ledger.errors import InputError
from ..scores.foreign import (
    count_of,
    dig,
    digest_of,
    id_of_text,
    items,
    members,
    name_of,
    number,
    objects,
    settings_of,
)
from ..scores.listing import Entries, Listing, Statement, TrialRecord
from ..source import Source
from ..tables.json_rows import json_lines

_DEEPEVAL_LISTS = ("testCases", "conversationalTestCases")
_PROMPTFOO_VERSION = 3
_PROMPTFOO_ERROR = 2


def _deepeval_run(source: Source) -> dict[str, Any]:
    return members(source.members.get("testRunData")) or source.members


def is_deepeval(source: Source) -> bool:
    """Whether this is a DeepEval test run."""
    run = _deepeval_run(source)
    cases = [case for key in _DEEPEVAL_LISTS for case in items(run.get(key))]
    return any({"metricsData", "metricsMetadata"} & members(case).keys() for case in cases)


def read_deepeval(listing: Listing) -> Entries:
    """Read each case's verdict and metrics. Names are positions, so its input names a case."""
    run, place = _deepeval_run(listing.source), str(listing.source)
    cases = [case for key in _DEEPEVAL_LISTS for case in objects(run.get(key), f"{place}: {key}")]
    seen: Counter[str] = Counter()
    for case in cases:
        metrics = objects(case.get("metricsData") or case.get("metricsMetadata"), place)
        scores = {"success": number(case.get("success"))}
        for metric in metrics:
            name = str(metric.get("name") or metric.get("metric"))
            while name in scores:
                name += " (again)"
            scores[name] = number(metric.get("score"))
            if judge := metric.get("evaluationModel"):
                listing.draft.conditions[name_of(f"grading model of {name}")] = name_of(judge)
        task = id_of_text(case.get("input") or case.get("scenario") or case.get("name"))
        seen[task] += 1
        if seen[task] > 1:
            task += f" #{seen[task]}"
        yield TrialRecord(task, scores, error=any(metric.get("error") for metric in metrics))
    total = sum(count_of(run.get(key)) or 0 for key in ("testPassed", "testFailed"))
    yield Statement("pass_rate", "success")
    if "testPassed" in run:
        yield Statement("testPassed", "success", run["testPassed"], is_count=True, records=total)
    for metric in objects(run.get("metricsScores"), f"{place}: metricsScores"):
        name = name_of(metric.get("metric"))
        listed = [score for score in map(number, items(metric.get("scores"))) if score is not None]
        column = listing.draft.parts[listing.part("")].column(name)
        is_whole = listing.draft.options.tasks is None and listing.draft.options.pass_mark is None
        if is_whole and sorted(listed) != sorted(each for each in column if each is not None):
            listing.remark(
                "header", f"metricsScores lists other scores of {name} than the cases do"
            )


def _promptfoo_summary(source: Source) -> dict[str, Any]:
    return members(source.members.get("results")) or source.members


def is_promptfoo(source: Source) -> bool:
    """Whether this is what ``promptfoo eval -o`` writes, as JSON or as JSON Lines."""
    rows = items(_promptfoo_summary(source).get("results")) or [source.first_row]
    return {"testIdx", "promptIdx", "success"} <= members(rows[0]).keys()


def read_promptfoo(listing: Listing) -> Entries:
    """Read each test under each prompt. A failed assertion is a score, and no error."""
    source, summary = listing.source, _promptfoo_summary(listing.source)
    listing.draft.check_version("promptfoo", summary.get("version"), _PROMPTFOO_VERSION)
    rows = objects(summary.get("results"), f"{source}: results")
    prompts = objects(summary.get("prompts"), f"{source}: prompts")
    names = {
        at: f"prompt {at} {each.get('provider') or ''}".strip() for at, each in enumerate(prompts)
    }
    for row in rows or (row for _, row in json_lines(source)):
        at = count_of(row.get("promptIdx"))
        if at is None:
            raise InputError(f"{source}: a result has no promptIdx; export it again")
        scores = {name: number(each) for name, each in members(row.get("namedScores")).items()}
        scores = {
            **scores,
            "success": number(row.get("success")),
            "score": number(row.get("score")),
        }
        failed = row.get("failureReason") == _PROMPTFOO_ERROR
        if "failureReason" not in row:
            failed = bool(row.get("error")) and not row.get("gradingResult")
        part = names.setdefault(at, f"prompt {at}")
        asked = row.get("vars") or dig(row, "testCase", "vars")
        yield TrialRecord(
            row.get("testIdx"), scores, part, failed, digest_of(asked) if asked else None
        )
    for at, part in names.items():
        metrics = members(prompts[at].get("metrics")) if at < len(prompts) else {}
        total = sum(count_of(metrics.get(f"test{k}Count")) or 0 for k in ("Pass", "Fail", "Error"))
        yield Statement("pass_rate", "success", part=part)
        if (passed := metrics.get("testPassCount")) is not None:
            yield Statement("testPassCount", "success", passed, part, is_count=True, records=total)


def is_mt_bench(source: Source) -> bool:
    """Whether these are MT-Bench's judgments of single answers, in both turns."""
    if not {"question_id", "model", "judge", "turn", "score"} <= source.first_row.keys():
        return False
    return any(row.get("turn") == 2 for _, row in json_lines(source))


def read_mt_bench(listing: Listing) -> Entries:
    """Read each turn's rating. As its authors do, leave out -1, which is a failed judgment."""
    seen: Counter[str] = Counter()
    for line, row in json_lines(listing.source):
        score = number(row.get("score"))
        if score is None and row.get("score") is not None:
            raise InputError(f"{listing.source}, line {line}: score should be a number")
        if score == -1:
            score = None
        model, task = str(row.get("model")), row.get("question_id")
        seen[f"{model}, question {task}, turn {row.get('turn')}"] += 1
        judge = next(iter(items(row.get("judge"))), row.get("judge"))
        listing.draft.conditions |= settings_of({"grading model": judge})
        yield TrialRecord(task, {"score": score}, model, error=score is None)
    if again := [key for key, count in seen.items() if count > 1]:
        listing.remark(
            "repeated", f"judged more than once, and each counts: {abbreviate_list(again)}"
        )
    for model in listing.parts:
        yield Statement("mean", "score", part=model, reducer="each")


def is_alpaca_eval(source: Source) -> bool:
    """Whether this is a list of AlpacaEval's annotations."""
    first = members(next(iter(items(source.document)), None))
    return {"instruction", "generator_2", "preference"} <= first.keys()


def read_alpaca_eval(listing: Listing) -> Entries:
    """Read each preference as the share of a win: 1 is a loss, 2 a win, and 0 a draw."""
    for at, row in enumerate(objects(listing.source.document, str(listing.source)), 1):
        preference = number(row.get("preference"))
        win = None
        if preference == 0:
            win = 0.5
        elif preference is not None and 1 <= preference <= 2:
            win = preference - 1
        elif row.get("preference") not in (None, -1) and not math.isnan(preference or 0):
            raise InputError(
                f"{listing.source}, record {at}: preference should be 0, or lie between 1 and 2"
            )
        task = id_of_text(row.get("instruction"))
        yield TrialRecord(task, {"win_rate": win}, str(row.get("generator_2")), error=win is None)
        about = {"grading model": row.get("annotator"), "baseline": row.get("generator_1")}
        listing.draft.conditions |= settings_of(about)
    listing.draft.system = name_of(", ".join(listing.parts))
    listing.remark(
        "note", "this is the plain win rate; the length-controlled one is another figure"
    )
    for name, _ in listing.draft.options.claims:
        if name.casefold().startswith(("lc", "length")):
            unknown = "it comes from a regression that the annotations do not hold"
            part = next(iter(listing.parts))
            yield Statement(name.partition(",")[0], "win_rate", part=part, unknown=unknown)
            yield Statement("win_rate", "win_rate", part=part)
