"""From a user's workload to plain data and digests. This is where their model is enforced."""

import inspect
from collections.abc import Mapping
from functools import cache
from hashlib import sha256
from typing import Any, cast

from pydantic import BaseModel, ValidationError

from ....domain.common.redaction import screen
from ....domain.formats.agent_evolve.prompt import Extension, PromptProvenance
from ....domain.formats.agent_evolve.values import NotTypedError, record_json, same, typed_digest
from ....domain.formats.agent_evolve.variation import MAX_OPTIONS
from ....domain.workload.inputs import Definition, Inputs, OptionListing
from ....ledger.errors import InputError
from ....ledger.format.model import describe
from .definition import Prompt, Variation, Workload
from .issued import C

_METHODS = [name for name, member in vars(Workload).items() if inspect.isfunction(member)]


def pin(workload: Workload[Any]) -> tuple[Definition, Inputs]:
    """Describe the workload as it is now, without evaluating or listing anything."""
    require_type(workload, Workload, "the workload")
    place = type(workload).__name__
    for name in _METHODS:
        method = getattr(workload, name)
        if inspect.iscoroutinefunction(method) or inspect.isasyncgenfunction(method):
            raise InputError(f"{place}.{name}() cannot be async; call asyncio.run inside it")
    model: object = getattr(workload, "candidate", None)
    if not (isinstance(model, type) and issubclass(model, BaseModel)):
        raise InputError(f"{place}.candidate must be a pydantic model class")
    objectives = _mapping(getattr(workload, "objectives", None), f"{place}.objectives")
    seeds = {
        name: canonical(workload, seed, f"seed {name}")
        for name, seed in _mapping(workload.seeds(), f"{place}.seeds()").items()
    }
    prompt = workload.prompt
    inputs = Inputs.parse(
        {
            "candidate_schema": model.model_json_schema(),
            "parameters": _mapping(workload.parameters, f"{place}.parameters"),
            "seeds": list(seeds.values()),
            "prompt": prompt and _mapping(prompt.payload, f"{place}.prompt.payload"),
        },
        place,
    )
    _refuse_secrets({"parameters": inputs.parameters, "prompt": inputs.prompt}, place)
    definition = {
        "version": workload.version,
        "objectives": [{"name": name, "goal": goal} for name, goal in objectives.items()],
        "seeds": [
            {
                "seed_id": name,
                "candidate": typed_digest(seed),
                "phenotype": phenotype(workload, seed),
            }
            for name, seed in seeds.items()
        ],
        "concurrency_cap": workload.concurrency_cap,
        "candidate_schema": typed_digest(inputs.candidate_schema),
        "parameters": typed_digest(inputs.parameters),
        "code": {
            "evaluator": _code(workload, "evaluate"),
            "catalog": _code(workload, "variations"),
            "evidence": _code(workload, "memory", "context", "cards"),
            "phenotype": _code(workload, "phenotype") if _own(workload, "phenotype") else None,
        },
        "prompt": prompt and _extension(prompt, typed_digest(inputs.prompt), f"{place}.prompt"),
    }
    return Definition.parse(definition, place), inputs


def canonical(workload: Workload[Any], given: object, place: str) -> dict[str, Any]:
    """Return a configuration as plain data, if the candidate model gives it back unchanged."""
    if isinstance(given, BaseModel):
        given = _dump(given)
    data = _mapping(given, place)
    digest_of(data, place)
    returned = _dump(build(workload.candidate, data, place))
    if not same(data, returned):
        changed = [
            key
            for key in sorted(data.keys() | returned.keys())
            if key not in data or key not in returned or not same(data[key], returned[key])
        ]
        raise InputError(
            f"{place}: {workload.candidate.__name__} changes, drops or fills in "
            f"{', '.join(changed)}. Give each field as the model returns it (1.0 for a float)"
        )
    _refuse_secrets(data, place)
    return data


def build(model: type[C], data: object, place: str) -> C:
    """Return a new instance, so that users' code cannot alter what is recorded."""
    try:
        # As JSON, since strict validation of Python data refuses a list for a tuple.
        return model.model_validate_json(record_json(data), strict=True)
    except ValidationError as error:
        raise InputError(f"{place}: {describe(error, model)}") from None


def phenotype(workload: Workload[Any], data: dict[str, Any]) -> str:
    """Return the digest that is equal for configurations that would evaluate alike."""
    if not _own(workload, "phenotype"):
        return typed_digest(data)
    return digest_of(
        workload.phenotype(build(workload.candidate, data, "candidate")), "phenotype()"
    )


def list_options(workload: Workload[Any], parent: dict[str, Any]) -> OptionListing:
    """Ask the workload for a parent's options, and return them checked, as plain data."""
    options: list[dict[str, Any]] = []
    for each in workload.variations(build(workload.candidate, parent, "parent")):
        if len(options) == MAX_OPTIONS:
            raise InputError(f"variations(): more than {MAX_OPTIONS} options; offer fewer")
        require_type(each, Variation, "variations(): each option")
        options.append(
            {
                "option_id": each.id,
                "family": each.family,
                "description": each.description,
                "metadata": _mapping(each.metadata, f"the metadata of option {each.id}"),
                "child": canonical(workload, each.child, f"the child of option {each.id}"),
            }
        )
    _refuse_secrets(options, "variations()")
    phenotypes = [phenotype(workload, option["child"]) for option in options]
    listing = {"parent": parent, "options": options, "phenotypes": phenotypes}
    return OptionListing.parse(listing, "variations()")


def digest_of(value: object, place: str) -> str:
    """Return the digest of JSON data, or raise InputError that names ``place``."""
    try:
        return typed_digest(value)
    except NotTypedError as error:
        raise InputError(f"{place}: {error}") from None


def require_type(value: object, wanted: type, place: str) -> None:
    """Raise InputError unless a user's value is an instance of ``wanted``."""
    if not isinstance(value, wanted):
        found = type(value).__name__
        if isinstance(value, type):
            found = f"the class {value.__name__}"
        raise InputError(f"{place} must be an instance of {wanted.__name__}, not {found}")


def _dump(instance: BaseModel) -> dict[str, Any]:
    # An instance made by model_copy is unvalidated; the round trip reports what is wrong with it.
    return instance.model_dump(mode="json", by_alias=True, round_trip=True, warnings=False)


def _mapping(value: object, place: str) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        raise InputError(f"{place} must be a mapping, not {type(value).__name__}")
    return dict(cast("Mapping[str, Any]", value))


def _refuse_secrets(value: object, place: str) -> None:
    if suspects := screen(value):
        raise InputError(
            f"{place}: {suspects[0]} looks like a credential, and would be recorded for ever. "
            "Read it from the environment instead, or rename the field"
        )


def _own(workload: Workload[Any], name: str) -> Any:
    """Return the user's own function for a method, or None if it is inherited from ours."""
    method = getattr(workload, name)
    function = getattr(method, "__func__", method)
    if function is getattr(Workload, name):
        return None
    return function


def _code(workload: Workload[Any], *names: str) -> str:
    # Our own defaults count as empty, so that upgrading evalledger is no drift.
    texts: list[str] = []
    for name in names:
        if own := _own(workload, name):
            texts.append(_source(own))
        else:
            texts.append("")
    return sha256(record_json(texts)).hexdigest()


@cache
def _source(function: Any) -> str:
    """Return a function's source, once: its file may be edited while the loaded code runs on."""
    try:
        return inspect.getsource(function)
    except (OSError, TypeError):
        return getattr(function, "__qualname__", type(function).__qualname__)


def _extension(prompt: Prompt, payload_sha256: str, place: str) -> Extension:
    claims = {
        "schema_version": 1,
        "source_kind": prompt.source_kind,
        "source_artifact_sha256s": sorted(set(prompt.sources)),
        "frozen_before_campaign": prompt.frozen_before_campaign,
        "evaluator_outcomes_accessed": prompt.evaluator_outcomes_accessed,
        "campaign_traces_accessed": prompt.campaign_traces_accessed,
        "tuned_on_benchmark_outcomes": prompt.tuned_on_benchmark_outcomes,
    }
    provenance = PromptProvenance.parse(claims, place)
    pinned = {
        "schema_version": 1,
        "extension_id": prompt.id,
        "extension_version": prompt.version,
        "extension_definition_sha256": payload_sha256,
        "arm": prompt.arm,
        "payload_sha256": payload_sha256,
        "provenance_sha256": provenance.digest(),
        "provenance": provenance,
        "view_sha256": "0" * 64,
    }
    extension = Extension.parse(pinned, place)
    return extension.model_copy(update={"view_sha256": extension.digest()})
