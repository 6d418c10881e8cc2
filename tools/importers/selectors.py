"""agentinputlab's selector files: a store, a bundle, a discovery freeze or a policy manifest."""

from . import Checked, Format, Options, Source
from .selector_layout import layout_of


def _check(source: Source, _: Options) -> Checked:
    from .selector_files import check

    return check([source])


FORMAT = Format(lambda source: layout_of(source) is not None, _check)
