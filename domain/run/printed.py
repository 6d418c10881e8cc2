"""Numbers as someone printed them, compared at the precision that was printed."""

import math
import re
from dataclasses import dataclass
from decimal import Decimal

NUMBER = r"^-?(Infinity|([0-9]{1,40}(\.[0-9]{0,40})?|\.[0-9]{1,40})([eE][-+]?[0-9]{1,3})?%?)$"
_ROUNDING = 1e-9
"""How far two programs' arithmetic may differ, relative to 1 or to the value if that is larger."""


@dataclass(frozen=True)
class Printed:
    """A printed number, and how precise it is."""

    value: float
    step: float
    """What the last printed digit is worth; 0 if the number was not rounded for print."""

    @classmethod
    def of(cls, text: str, *, rounded: bool = True) -> "Printed":
        """Read a text that matches ``NUMBER``, such as ``0.273`` or ``42.70%``."""
        number = Decimal(text.removesuffix("%")).scaleb(-2 if text.endswith("%") else 0)
        exponent = number.as_tuple().exponent
        step = float(f"1e{exponent}") if rounded and isinstance(exponent, int) else 0.0
        return cls(float(number), step if math.isfinite(step) else 0.0)

    @property
    def tolerance(self) -> float:
        """How far a value may lie from this number, and still agree with it."""
        return max(self.step / 2, _ROUNDING * max(1.0, abs(self.value)))

    def agrees(self, value: float) -> bool:
        """Whether ``value`` could have been printed as this number."""
        if math.isinf(value) or math.isinf(self.value):
            return value == self.value
        # A value half-way between two prints may have been rounded either way.
        return abs(value - self.value) <= self.tolerance * (1 + 1e-9)

    def truncates(self, value: float) -> bool:
        """Whether this is ``value`` with its further digits cut off."""
        return 0 <= value - self.value < self.step * (1 - 1e-9)


def is_number(text: str) -> bool:
    """Whether :meth:`Printed.of` can read this text."""
    return re.fullmatch(NUMBER, text) is not None


def print_like(value: float, model: str | None = None) -> str:
    """Print ``value`` in the unit of ``model``, and two digits finer if that is coarse."""
    if math.isinf(value):
        return "Infinity" if value > 0 else "-Infinity"
    if model is None or "e" in model.lower() or abs(value) >= 1e15:
        if value == 0 or 1e-3 <= abs(value) < 1e6:
            return f"{value:.4f}"
        return f"{value:.4g}"
    decimals = len(model.removesuffix("%").partition(".")[2])
    if Printed.of(model).step > 0.0009:
        decimals += 2
    if model.endswith("%"):
        return f"{value:.{decimals}%}"
    return f"{value:.{decimals}f}"
