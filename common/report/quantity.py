"""Display formats of physical quantities in reports."""

import math
from dataclasses import dataclass

DEGREES_PER_RADIAN = 180 / math.pi


@dataclass(frozen=True)
class Quantity:
    """The label, display unit and precision of a physical quantity."""

    label: str
    unit: str  # the display unit; data are in SI
    factor: float  # from SI to the display unit
    digits: int  # after the decimal point

    def format_value(self, value: float) -> str:
        """Return the SI `value` in the display unit, or a dash if it is not finite."""
        return f"{value * self.factor:z.{self.digits}f}".replace("-", "−") if math.isfinite(value) else "–"
