"""Every aggregate, and so every event type, that this version knows.

List a new aggregate here. A new type or schema goes among the ``facts`` of its aggregate.
"""

from ..ledger.anchors.recorded import ANCHORS
from ..ledger.rules.aggregate import Catalog
from ..ledger.rules.erasures import ERASURES
from ..ledger.rules.excerpts import EXCERPTS
from ..ledger.rules.keys import KEYS
from ..ledger.rules.losses import LOSSES
from .campaign.aggregates import CAMPAIGNS, CELLS
from .campaign.gate_rules import ANSWERS, REQUESTS
from .campaign.import_rules import IMPORTS
from .campaign.launch_rules import LAUNCHES
from .campaign.preflight_rules import PREFLIGHTS
from .campaign.schemas import SCHEMAS
from .campaign.undeclared_files import UNDECLARED_FILES
from .exploration.aggregate import EXPLORATION, STEP
from .notices.retractions import RETRACTIONS
from .run.aggregate import RUN
from .selector.discoveries import DISCOVERIES
from .selector.guards import POLICY_ARMS
from .selector.stages import SELECTORS
from .workload.aggregate import IMPORTED_CASE, WORKLOAD

CATALOG = Catalog(
    [
        KEYS,
        ERASURES,
        LOSSES,
        REQUESTS,
        ANSWERS,
        PREFLIGHTS,
        CAMPAIGNS,
        CELLS,
        LAUNCHES,
        IMPORTS,
        SCHEMAS,
        UNDECLARED_FILES,
        RETRACTIONS,
        ANCHORS,
        EXCERPTS,
        DISCOVERIES,
        SELECTORS,
        POLICY_ARMS,
        WORKLOAD,
        IMPORTED_CASE,
        RUN,
        EXPLORATION,
        STEP,
    ]
)
