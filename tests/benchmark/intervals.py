"""How long one interval takes over many groups, no two of which are equal."""

import random
from collections.abc import Iterator

from evalledger.domain.common.interval import interval_of

from .lines import Line, seconds
from .setting import Setting

_ALLOWED_SECONDS = 2.0


def many_groups(setting: Setting) -> Iterator[Line]:
    draw = random.Random(1)
    groups = [(draw.uniform(-1, 1), draw.randint(1, 3)) for _ in range(setting.small)]
    times = [seconds(lambda: interval_of(groups, (-1, 1))) for _ in range(setting.rounds)]
    rounds = [(each, _ALLOWED_SECONDS) for each in times]
    yield Line(
        f"interval over {len(groups):,} groups", "the time allowed", "s", rounds, "at most", 1
    )
