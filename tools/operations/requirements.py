"""Reading a reviewer's requirements file, and the starter that they begin from."""

from pathlib import Path

from ...projections.requirements.models import Requirements

STARTER = """\
# What you accept as evidence. Apply it with:
#   evalledger verify result.zip --trust FINGERPRINT --require THIS_FILE
# Every key is optional. Remove the # before a line to require it.

# The rules were replayed, which takes an excerpt and not a receipt.
replayed = true

# Nothing of the work is retracted or superseded.
unretracted = true

# At most these shares of the planned cells have no result, or were tried again.
max_missing = 0.02
max_retried = 0.05

# At most this many other attempts at the same tasks are in the ledger.
max_related = 0

# A holder who signed neither plan nor results approved it, and no withdrawal is shown.
# approved = true

# Every start cites an anchor by a party that you name with --policy or --tsa-root.
# anchored_first = true

# Pass marks were sealed with the plan, and all are met.
# criteria_met = true

# One of these public keys signed a review, which you give with --review.
# reviewers = ["ed25519:..."]

# Pass marks of your own. These tables must come after all the keys above.
# [[figures]]
# metric = "accuracy"
# system = "new-model"
# against = "old-model"   # without it, the system's own mean
# at_least = -0.02        # or at_most
# on = "interval"         # the near end of the 95% interval; or "estimate"
"""


def read_requirements(path: Path) -> Requirements:
    """Read a requirements file.

    Raises:
        InputError: It is no TOML, is too large, or has an unknown key or a wrong value.
    """
    from .tomlfile import read_toml

    return Requirements.parse(read_toml(path), str(path))
