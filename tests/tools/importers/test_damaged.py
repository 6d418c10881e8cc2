"""Damaged files give a result that can be recorded, or an InputError; never anything else."""

import gzip
import io
import json
import math
import os
import random
import shutil
import zipfile

import pytest

from evalledger.ledger.errors import InputError
from evalledger.projections.run.report import metric_table
from evalledger.tools.importers import Options
from evalledger.tools.importers.examine import examine
from support.shared import data

EVALS = data("evals")
ROUNDS = int(os.environ.get("EVALLEDGER_FUZZ_ROUNDS", "40"))
ODD = [None, True, -1, 0, 0.5, 2**63, 10**400, 1e308, math.nan, math.inf, "", "x" * 500, "\ud800"]
ODD += [[], {}, [None], [[1]], {"\ud800": 1}, "mean", "1e999"]
FILES = [
    "tau-bench/gpt-4o-airline.json.gz",
    "tau2-bench/gpt-4.1-telecom-5tasks-4trials.json.gz",
    "inspect-mockllm/errors_dropped.json",
    "inspect-mockllm/killed.eval",
    "inspect/popularity-2epochs-2024.eval",
    "lm-eval/negotiationtom-group/results_2026-07-08T16-04-34.219874.json",
    "lm-eval/gsm8k-two-filters/samples_gsm8k_2025-08-07T11-42-40.066002.jsonl",
    "swe-bench/lite-aider.json",
    "swe-bench/lite-harness-report-partial.json",
    "swe-bench/pro-gpt-5.json",
    "tables/humaneval-gpt-4-baseline.jsonl",
    "tables/swe-gated-agent-seeds.csv",
    "tables/webarena-human-ratings.csv",
]


def shortened(value, depth=0):
    """Cut long lists and transcripts, so that damage falls where the readers look."""
    if isinstance(value, dict):
        kept = [(k, v) for k, v in value.items() if k not in ("events", "messages")][:20]
        return {key: shortened(each, depth + 1) for key, each in kept} if depth < 6 else {}
    return [shortened(each, depth + 1) for each in value[:3]] if isinstance(value, list) else value


def damage_value(value, rng):
    value = holder = json.loads(json.dumps(value))
    while True:
        key = rng.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
        if not (isinstance(holder[key], dict | list) and holder[key] and rng.random() < 0.8):
            break
        holder = holder[key]
    if rng.random() < 0.2:
        del holder[key]
    else:
        holder[key] = rng.choice(ODD)
    return value


def damage_bytes(content, rng):
    at = rng.randrange(len(content))
    junk = rng.choice([b"", b"\0", b'"', b"\n", b",", b";", b"\xff", b"9" * 400, rng.randbytes(1)])
    return content[:at] + junk + content[rng.choice([at, at + 1, at + 1, at + 30, len(content)]) :]


def damaged_copies(path, rng):
    content = path.read_bytes()
    if path.suffix == ".gz":
        yield damage_bytes(content, rng)
        content = gzip.decompress(content)
    if ".json" in path.suffixes:
        value = shortened(json.loads(content))
        content = json.dumps(value).encode()
        yield from (json.dumps(damage_value(value, rng)).encode() for _ in range(ROUNDS))
    elif path.suffix == ".jsonl":
        rows = [json.loads(line) for line in content.splitlines()[:12]]
        for _ in range(ROUNDS):
            yield "\n".join(map(json.dumps, damage_value(rows, rng))).encode()
    elif "2024" in path.name:
        with zipfile.ZipFile(path) as log:
            members = {name: shortened(json.loads(log.read(name))) for name in log.namelist()}
        for _ in range(ROUNDS):
            with zipfile.ZipFile(packed := io.BytesIO(), "w") as log:
                for name, member in damage_value(members, rng).items():
                    log.writestr(name, json.dumps(member))
            yield packed.getvalue()
    elif path.suffix == ".csv":
        lines = content.splitlines(keepends=True)
        content = b"".join(lines[:9] + lines[-1:])
    yield from (damage_bytes(content, rng) for _ in range(ROUNDS // 2))


@pytest.mark.parametrize("file", FILES)
def test_no_damage_ends_in_a_traceback(space, tmp_path, file):
    original, folder = EVALS / file, tmp_path / "damaged"
    folder.mkdir()
    for sibling in original.parent.iterdir() if file.startswith("lm-eval") else ():
        shutil.copyfile(sibling, folder / sibling.name)
    path, outcomes = folder / original.name, set()
    with space.writing() as writer:
        for round, content in enumerate(damaged_copies(original, random.Random(file))):
            path.write_bytes(content)
            try:
                checked = examine(folder if file.startswith("lm-eval") else path, Options())
            except InputError as error:
                assert str(folder) in str(error)
                outcomes.add("refused")
                continue
            json.dumps([checked.metrics, checked.fields], allow_nan=False)
            metric_table(checked.metrics)
            if checked.format not in ("folder", "task-list") and round % 8 == 0:
                # A new lineage each time, so that no import has to audit the earlier ones.
                checked.draft.identity = str(round)
                checked.record(writer)
            outcomes.add("refused" if getattr(checked, "unreadable", None) else "read")
    assert outcomes == {"read", "refused"}
    assert space.ok("audit")["verdict"] == "passed"
