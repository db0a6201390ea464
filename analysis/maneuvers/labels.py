"""The label, display unit and precision of each maneuver measure, and a table of measures."""

import math
from collections.abc import Mapping
from typing import Any

from ...common.report.quantity import DEGREES_PER_RADIAN, Quantity
from ...common.report.tables import Cell, Table
from ...dynamics.vehicle.chassis import GRAVITY

_GRADIENT_FACTOR = DEGREES_PER_RADIAN * GRAVITY  # from rad per m/s² to deg/g
MEASURES = {
    "handwheel": Quantity("Handwheel", "deg", DEGREES_PER_RADIAN, 1),
    "peak_ay": Quantity("Peak lateral acceleration", "g", 1 / GRAVITY, 2),
    "peak_sideslip": Quantity("Peak sideslip", "deg", DEGREES_PER_RADIAN, 1),
    "peak_roll": Quantity("Peak roll", "deg", DEGREES_PER_RADIAN, 1),
    "peak_ltr": Quantity("Peak LTR", "", 1, 2),
    "two_wheel_lift": Quantity("Peak two-wheel lift", "mm", 1e3, 0),
    "energy": Quantity("Battery energy used", "kJ", 1e-3, 1),
    "time_to_100": Quantity("Time to 100 km/h", "s", 1, 2),
    "exit_speed": Quantity("Final speed", "km/h", 3.6, 1),
    "steady_ay": Quantity("Steady lateral acceleration", "g", 1 / GRAVITY, 2),
    "yaw_rate_gain": Quantity("Yaw rate per road-wheel angle", "1/s", 1, 2),
    "yaw_rate_response_time": Quantity("Yaw rate: response time", "s", 1, 3),
    "yaw_rate_peak_time": Quantity("Yaw rate: peak time", "s", 1, 3),
    "yaw_rate_overshoot": Quantity("Yaw rate: overshoot", "%", 100, 1),
    "ay_response_time": Quantity("Lateral acceleration: response time", "s", 1, 3),
    "ay_peak_time": Quantity("Lateral acceleration: peak time", "s", 1, 3),
    "ay_overshoot": Quantity("Lateral acceleration: overshoot", "%", 100, 1),
    "handwheel_at_0.3g": Quantity("Handwheel at 0.3 g", "deg", DEGREES_PER_RADIAN, 1),
    "resonance": Quantity("Peak gain over steady-state gain", "", 1, 2),
    "bandwidth": Quantity("Bandwidth", "Hz", 1, 2),
    "phase_lag_at_1Hz": Quantity("Phase lag at 1 Hz", "deg", DEGREES_PER_RADIAN, 1),
    "natural_frequency": Quantity("Natural frequency", "Hz", 1, 2),
    "damping_ratio": Quantity("Damping ratio", "", 1, 2),
    "radius": Quantity("Path radius", "m", 1, 1),
    "understeer_angle": Quantity("Understeer angle", "deg", DEGREES_PER_RADIAN, 2),
    "yaw_rate_ratio_1s": Quantity("Yaw rate ratio after 1.00 s", "%", 100, 1),
    "yaw_rate_ratio_1.75s": Quantity("Yaw rate ratio after 1.75 s", "%", 100, 1),
    "lateral_displacement": Quantity("Lateral displacement", "m", 1, 2),
    "clearance": Quantity("Minimum cone clearance", "m", 1, 2),
    "stopping_distance": Quantity("Stopping distance", "m", 1, 1),
    "stopping_time": Quantity("Stopping time", "s", 1, 2),
    "deceleration": Quantity("Mean fully developed deceleration", "g", 1 / GRAVITY, 2),
    "heading_change": Quantity("Heading change", "deg", DEGREES_PER_RADIAN, 1),
    "understeer_gradient": Quantity("Understeer gradient", "deg/g", _GRADIENT_FACTOR, 2),
    "roll_gradient": Quantity("Roll gradient", "deg/g", _GRADIENT_FACTOR, 2),
    "sideslip_gradient": Quantity("Sideslip gradient", "deg/g", _GRADIENT_FACTOR, 2),
    "characteristic_speed": Quantity("Characteristic speed", "km/h", 3.6, 0),
    "critical_speed": Quantity("Critical speed", "km/h", 3.6, 0),
    "max_steady_ay": Quantity("Maximum steady lateral acceleration", "g", 1 / GRAVITY, 2),
    "static_stability_factor": Quantity("Static stability factor", "", 1, 2),
}


def build_measure_table(
    title: str, measures_by_label: Mapping[str, Mapping[str, Any]], caption: str = ""
) -> Table:
    """Return a table with a column per label, and a row per measure that is finite for any label."""
    rows = []
    for name, quantity in MEASURES.items():
        values = [measures.get(name, math.nan) for measures in measures_by_label.values()]
        if any(map(math.isfinite, values)):
            header = f"{quantity.label}, {quantity.unit}" if quantity.unit else quantity.label
            rows.append([Cell(header), *(Cell(quantity.format_value(value)) for value in values)])
    return Table(title, [Cell(""), *map(Cell, measures_by_label)], rows, caption)
