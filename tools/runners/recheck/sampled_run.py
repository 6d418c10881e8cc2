"""A whole recheck: read the sample, run the reviewer's code on it, and conclude."""

from collections.abc import Callable
from pathlib import Path

from ....ledger.audit.audited import Audited
from ....ledger.errors import InputError
from ....projections.recheck.cells import read_cells
from ....projections.recheck.conclusion import SecondResults, conclude, why_not_runnable
from ....projections.recheck.models import Recheck
from ....projections.recheck.sample import CellSample
from .own_copy import own_copy
from .second_run import run_again


def recheck_sample(
    sample: CellSample,
    audited: Audited,
    file: Path | None,
    *,
    config: Path | None = None,
    rerun: bool = False,
    progress: Callable[[int, int], None] | None = None,
) -> Recheck:
    """Check a sample with the code that ``file`` names. No other code is run.

    Raises:
        InputError: Code is needed and none is named, or it is not the plan's.
    """
    cells = read_cells(sample, audited)
    if why_not_runnable(sample.plan):
        return conclude(sample, cells, SecondResults("none"), audited)
    if file is None:
        raise InputError(
            "a recheck runs code only from a campaign file that you name. Read your copy of that "
            "code first, then: evalledger recheck ID campaign.toml --seed TEXT"
        )
    with own_copy(file, sample.plan, audited.context, config) as study:
        second = run_again(sample.plan, study.runtime, cells, rerun=rerun, progress=progress)
    second.code = str(file)
    return conclude(sample, cells, second, audited)
