"""The small value types that selector files share."""

from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import Field

from .....ledger.format.model import Frozen, Sha256
from ..features import FEATURE_NAMES
from ..types import CoreFamily, Segment, Text

NO_OP = "no_op"
MAX_FILE_BYTES = 32 * 2**20
"""The largest bundle or policy manifest that is read or written."""

FEATURE_COUNT = len(FEATURE_NAMES)

Features = Sequence[float]
"""The five features of a task, in vector order."""

Split = Literal["train", "calibration"]
SPLITS: tuple[Split, Split] = ("train", "calibration")

Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
Share = Annotated[float, Field(ge=0, le=1)]
AtLeastOne = Annotated[int, Field(ge=1)]
Representatives = Annotated[dict[CoreFamily, Text], Field(min_length=1)]
"""The one release that stands for each family."""


class Extractor(Frozen):
    """The identity of the code that computes a task's features."""

    id: Text
    revision: Text
    sha256: Sha256


class FeatureSchema(Frozen):
    """The identity of the list of features."""

    id: Text
    sha256: Sha256


class DiscoveryIdentity(Frozen):
    """The revision and digest that name a discovery freeze."""

    revision: Segment
    sha256: Sha256
