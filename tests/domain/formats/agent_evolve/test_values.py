"""Typed values and schedules against what the upstream package computed."""

import enum
import json

import pytest

from evalledger.domain.formats.agent_evolve.schedule import CADENCES, SearchProtocol, build_schedule
from evalledger.domain.formats.agent_evolve.values import (
    NotTypedError,
    encode,
    record_json,
    typed_digest,
)
from evalledger.ledger.format import strictjson
from support.shared import data

VECTORS = json.loads(data("agent-evolve", "vectors.json").read_bytes())


def nested(depth):
    return [nested(depth - 1)] if depth else 0


DESCRIBED = {
    "0 inside 64 nested arrays": nested(64),
    "0 inside 65 nested arrays": nested(65),
    "array of 10000 zeros": [0] * 10000,
    "array of 10001 zeros": [0] * 10001,
    "2**4096 - 1": 2**4096 - 1,
    "2**4096": 2**4096,
    "1048576 times 'a'": "a" * 1048576,
    "1048577 times 'a'": "a" * 1048577,
    "5 arrays of 9998 zeros in an array": [[0] * 9998] * 5,
    "5 arrays of 9999 zeros in an array": [[0] * 9999] * 5,
    "NaN": float("nan"),
    "string holding the lone surrogate U+D800": "\ud800",
}


@pytest.mark.parametrize("vector", VECTORS["values"], ids=lambda vector: vector["record_json"])
def test_a_value_has_upstreams_bytes_and_digest(vector):
    value = strictjson.loads(vector["json"].encode(), "vector")
    assert encode(value).hex() == vector["typed_hex"]
    assert typed_digest(value) == vector["typed_sha256"]
    assert record_json(value).decode() == vector["record_json"]


@pytest.mark.parametrize("vector", VECTORS["limits"], ids=lambda vector: vector["value"])
def test_each_limit_lies_where_upstream_has_it(vector):
    value = DESCRIBED[vector["value"]]
    if vector["accepted"]:
        assert typed_digest(value) == vector["typed_sha256"]
    else:
        with pytest.raises(NotTypedError):
            encode(value)


def test_only_plain_json_data_has_an_encoding():
    cycle = []
    cycle.append(cycle)
    level = enum.IntEnum("Level", "LOW").LOW
    for value in (cycle, (1,), {1: 2}, {"a": b""}, level, float("inf"), ["a" * 2**20] * 8):
        with pytest.raises(NotTypedError):
            encode(value)


@pytest.mark.parametrize("vector", VECTORS["schedules"])
def test_a_schedule_is_upstreams(vector):
    (cadence,) = [each for each in CADENCES if each.policy_id == vector["cadence"]]
    schedule = build_schedule(SearchProtocol.parse(vector["protocol"], "vector"), cadence)
    assert schedule.digest() == vector["schedule_sha256"]
    for name in ("promotion_barriers", "planned_candidate_evaluations", "planned_agent_calls"):
        assert schedule.record()[name] == vector[name]
