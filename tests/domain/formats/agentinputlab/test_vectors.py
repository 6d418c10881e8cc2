import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evalledger.domain.common.canonical import canonical, digest
from evalledger.domain.common.redaction import redact, screen
from evalledger.domain.formats.agentinputlab import features
from evalledger.domain.formats.agentinputlab.locks import NOT_APPLICABLE
from evalledger.domain.formats.agentinputlab.state import VisibleState
from evalledger.domain.formats.agentinputlab.types import group_hash
from evalledger.ledger.errors import InputError
from evalledger.ledger.format import strictjson
from support.agentinputlab import lines, read


def test_canonical_json_gives_the_reference_digests():
    for vector in read("vectors/hash.json"):
        text = vector["json_text"].encode(errors="surrogatepass")
        if "error" in vector:
            with pytest.raises(InputError):
                digest(strictjson.loads(text, "vector"))
        else:
            value = strictjson.loads(text, "vector")
            assert canonical(value).hex() == vector["canonical_utf8_hex"]
            assert digest(value) == vector["sha256"]


def test_features_match_the_reference_to_the_last_bit():
    for vector in lines("vectors/features.jsonl"):
        seen = features.observe(VisibleState.parse(vector["state"], "vector"))
        assert canonical(seen.plain()) == canonical(vector["observation"])
        assert seen.feature_hash == vector["feature_hash"]


def test_constants_match_the_reference():
    constants = read("vectors/constants.json")
    assert constants["not_applicable"] == NOT_APPLICABLE
    assert constants["extractor_hash"] == features.EXTRACTOR_HASH
    assert constants["feature_schema_hash"] == features.SCHEMA_HASH
    for group in constants["group_hashes"]:
        assert group_hash(group["benchmark_id"], group["group_id"]) == group["hash"]


@pytest.mark.parametrize(
    "state",
    [
        {"query": " "},
        {"query": "\ud800"},
        {"query": "q", "context": [{"text": ""}]},
        {"query": "q", "context": [{"text": "t", "score": True}]},
        {"query": "q", "context": [{"text": "t", "score": 10**400}]},
        {"query": "q", "metadata": {"a": float("nan")}},
        {"query": "q", "metadata": {"a": {1: 2}}},
        {"query": "q", "metadata": {"a": {1, 2}}},
        {"query": "q", "budget": {"max_cost_usd": -1}},
    ],
)
def test_a_state_that_has_no_digest_or_no_task_is_refused(state):
    with pytest.raises(InputError):
        VisibleState.parse(state, "state")


def test_a_state_is_a_copy_and_cannot_hold_itself():
    metadata = {"tags": ["a"]}
    state = VisibleState(query="q", metadata=metadata)
    metadata["tags"].append(metadata)
    assert state.metadata == {"tags": ["a"]}
    with pytest.raises(InputError, match="nested deeper"):
        VisibleState.parse({"query": "q", "metadata": metadata}, "state")


def test_redaction_matches_the_reference():
    for vector in read("vectors/redaction.json"):
        assert redact(vector["text"]) == vector["general"]
        assert bool(screen(vector["text"])) == (vector["screen"] == "refuses")


def test_the_screen_names_paths_without_repeating_a_secret():
    value = {"a": [{"API-Key": 1}, "fine", "sk-EXAMPLEEXAMPLE"], "sk-EXAMPLEEXAMPLE": 0}
    assert screen(value) == ["$.a[0].API-Key", "$.a[2]", "$.<redacted>"]
    assert screen({"input_tokens": 3, "note": "a token of thanks"}) == []


def test_a_redacted_message_passes_the_screen_wherever_it_was_cut():
    for padding in range(2020, 2048):
        assert screen(redact(" " * padding + "password: EXAMPLEEXAMPLE")) == []


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(["eyJ", "abcdef", "ab", ".", "-", " ", "é"]), max_size=24))
def test_the_linear_web_token_search_finds_what_the_plain_pattern_finds(parts):
    text, run = "".join(parts), "[A-Za-z0-9_-]{6,}"
    assert redact(text) == re.sub(rf"\beyJ{run}\.{run}\.{run}\b", "<redacted>", text)


@pytest.mark.parametrize("unit", ["eyJ-", "eyJabcdef.-", "bearer  ", "password  ", "?token"])
def test_long_near_misses_are_left_alone(unit):
    # Quadratic time would take hours here.
    text = unit * 100_000 if unit != "eyJabcdef.-" else "eyJabcdef." + "eyJ-" * 100_000
    assert redact(text) == text[:2048]
