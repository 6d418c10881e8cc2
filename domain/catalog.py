"""Every aggregate that this version knows."""

from ..ledger.aggregate import Catalog
from ..ledger.erasures import ERASURES
from ..ledger.keys import KEYS

CATALOG = Catalog(
    [
        KEYS,
        ERASURES,
    ]
)
