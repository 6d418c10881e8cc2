"""Every rulebook that this version knows, in the order of docs/rules.md.

A protocol's rulebook comes with its aggregate, from the catalog. Any other is listed here.
"""

from ...domain.campaign import trial_rules
from ...domain.catalog import CATALOG
from ...domain.formats.agentinputlab import rules as agentinputlab_rules
from ...domain.formats.chainlesschain import case_rules as chainlesschain_rules
from ...domain.run import assessment
from ...domain.run import cautions as run_cautions
from ...ledger.findings import Rulebook
from ...ledger.receipts import verify
from ...ledger.rules import checks
from ..cautions import rules as cautions


def _registered() -> list[Rulebook]:
    listed = [
        checks.RULES,
        verify.RULES,
        *(aggregate.rules for aggregate in CATALOG.aggregates),
        trial_rules.RULES,
        cautions.RULES,
        run_cautions.RULES,
        assessment.RULES,
        agentinputlab_rules.RULES,
        chainlesschain_rules.RULES,
    ]
    # Aggregates may share a rulebook.
    return list({id(rulebook): rulebook for rulebook in listed}.values())


RULEBOOKS = _registered()
RULES = [rule for rulebook in RULEBOOKS for rule in rulebook.rules]
