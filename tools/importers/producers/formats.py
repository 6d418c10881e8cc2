"""The format of each producer: how it is recognised, and its reader."""

from collections.abc import Callable

from ....ledger.errors import InputError
from ..interface import Checked, Format, Options
from ..scores.checked import check_draft
from ..scores.listing import Reader, UnknownScoreError, draft_of
from ..source import Source
from ..tables import table
from . import agents, benchmarks, judges, suites


def _producer(name: str, recognises: Callable[[Source], bool], read: Reader) -> Format:
    def check(source: Source, options: Options) -> Checked:
        # Whoever names the columns wants the rows read as a plain table.
        if not options.describes_a_table:
            try:
                return check_draft(draft_of(name, read, source, options), source)
            except UnknownScoreError:
                if name in ("helm", "lighteval") or not table.FORMAT.recognises(source):
                    raise
        if not table.FORMAT.recognises(source):
            raise InputError(f"{source}: is {name}, which has no columns; leave those options out")
        return table.FORMAT.check(source, options)

    return Format(recognises, check)


HARBOR = _producer("harbor", agents.is_harbor, agents.read_harbor)
TERMINAL_BENCH = _producer("terminal-bench", agents.is_terminal_bench, agents.read_terminal_bench)
BROWSERGYM = _producer("browsergym", agents.is_browsergym, agents.read_browsergym)
DEEPEVAL = _producer("deepeval", judges.is_deepeval, judges.read_deepeval)
PROMPTFOO = _producer("promptfoo", judges.is_promptfoo, judges.read_promptfoo)
ALPACA_EVAL = _producer("alpaca-eval", judges.is_alpaca_eval, judges.read_alpaca_eval)
MT_BENCH = _producer("mt-bench", judges.is_mt_bench, judges.read_mt_bench)
EVALPLUS = _producer("evalplus", benchmarks.is_evalplus, benchmarks.read_evalplus)
BFCL = _producer("bfcl", benchmarks.is_bfcl, benchmarks.read_bfcl)
OPENAI_EVALS = _producer("openai-evals", benchmarks.is_openai_evals, benchmarks.read_openai_evals)
HELM = _producer("helm", suites.is_helm, suites.read_helm)
LIGHTEVAL = _producer("lighteval", suites.is_lighteval, suites.read_lighteval)
