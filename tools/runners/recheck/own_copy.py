"""Loading the reviewer's own copy of a campaign, and refusing one that is not the plan's."""

from collections.abc import Generator, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn, cast

from ....domain.campaign.plan import AnyPlan, CampaignPlan
from ....domain.formats.agentinputlab.compare import differences
from ....domain.run.assessment import abbreviate_list
from ....ledger.errors import InputError
from ....ledger.rules.aggregate import Context
from ....ledger.write.writer import Writer
from ...operations.tomlfile import read_toml
from ...usercode.arena import Arena
from ...usercode.file_guard import FileChangeGuard
from ...usercode.loading import UserClass
from ...usercode.own_arenas import released_entries
from ...usercode.reads import stop_noticing
from ...usercode.sources import bind_sources, module_files, source_files
from ..campaign.arenas.arena_command import ArenaCommand
from ..campaign.files.campaign_file import CampaignFile
from ..campaign.files.data_files import data_files
from ..campaign.files.from_toml import load_toml
from ..campaign.files.systems_file import SystemsFile
from ..campaign.preflight import prepare
from ..campaign.study import AnyStudy


@dataclass(frozen=True)
class _AuditedView:
    """Stands in for the writer in which a study's loader only looks up its policy arms."""

    context: Context

    @contextmanager
    def view(self) -> Generator[Context]:
        yield self.context


@contextmanager
def own_copy(
    path: Path, plan: AnyPlan, context: Context, config: Path | None = None
) -> Generator[AnyStudy]:
    """Load a campaign file, or a manifest with its ``config``, that makes exactly this plan.

    Raises:
        InputError: It cannot be loaded, or it differs from the plan.
    """
    if not path.is_file():
        raise InputError(f"there is no file {path}; name your own copy of the campaign file")
    ledger = cast("Writer", _AuditedView(context))
    with ExitStack() as stack:
        stack.callback(stop_noticing)
        if path.suffix.lower() == ".json" and isinstance(plan, CampaignPlan):
            from ..campaign.files.from_manifest import load_manifest

            study = load_manifest(path, config, plan.conditions, writer=ledger)
        else:
            # Loading runs the code, so files that can be found by reading are compared first.
            if changed := list(_changed_files(_readable_sources(path, plan), plan.sources)):
                _refuse(path, plan, changed)
            study = load_toml(path, ledger)
        stack.enter_context(closing(study.runtime))
        _require_same_plan(path, study, plan)
        yield study
        study.watch.require_unchanged()


def _readable_sources(path: Path, plan: AnyPlan) -> dict[str, str]:
    """Return the digests of the files that a campaign file names, without running any."""
    value, folder, watch = read_toml(path), path.absolute().parent, FileChangeGuard()
    is_paired = isinstance(plan, CampaignPlan)
    table = "arena" if is_paired else "evaluation"
    if table not in value:
        _refuse(path, plan, [f"it has no [{table}]"])
    if is_paired:
        section = CampaignFile.parse(value, str(path)).arena
    else:
        section = SystemsFile.parse(value, str(path)).evaluation
    files: dict[str, Path] = {}
    if section.class_name is None:
        files = ArenaCommand(section.command, folder, {}, 1.0, 1.0).files()
    elif (place := section.class_name.rpartition(":")[0]).endswith(".py"):
        files = UserClass(Arena, table, section.class_name, folder, {}).files()
    else:
        for module in module_files(folder, place.split(".")):
            files |= source_files(module, folder)
    files |= data_files(section.files, folder, watch, table)
    return bind_sources(files, watch) | released_entries(files)


def _changed_files(own: Mapping[str, str], planned: Mapping[str, str]) -> Iterator[str]:
    for name, digest in own.items():
        if name not in planned:
            yield f"{name} is not among the plan's files"
        elif digest != planned[name]:
            yield f"{name} has the digest {digest[:12]}, and the plan has {planned[name][:12]}"


def _require_same_plan(path: Path, study: AnyStudy, plan: AnyPlan) -> None:
    prepared = prepare(study)
    own = prepared.plan
    if own is None:
        raise InputError(f"{path} cannot be run: {'; '.join(prepared.blockers[:3])}")
    if own.sha256 == plan.sha256:
        return
    found = list(_changed_files(own.sources, plan.sources))
    found += [f"{name} is missing" for name in plan.sources if name not in own.sources]
    if not found:
        found = [f"the plan's {each} differs" for each in differences(own.plain(), plan.plain())]
    if found:
        _refuse(path, plan, found)


def _refuse(path: Path, plan: AnyPlan, found: list[str]) -> NoReturn:
    raise InputError(
        f"{path} is not what {plan.campaign_id} ran: {abbreviate_list(found)}. Nothing was "
        "rechecked; get the campaign's files as they were when it was registered"
    )
