"""Plots of a vehicle's tire force curves."""

from typing import Any

import numpy as np

from ...common.report.figures import COLORS, GRAY, Plot
from ...common.report.quantity import DEGREES_PER_RADIAN
from ...dynamics.compiled import FloatArray
from ...dynamics.vehicle import Vehicle

_LOAD_FACTORS = {"0.5 × static load": 0.5, "static load": 1.0, "1.5 × static load": 1.5}
LOAD_COLORS = dict(zip(_LOAD_FACTORS, COLORS, strict=False))

_LEFT_WHEEL_INDICES = {"Front": 0, "Rear": 2}
_SLIP_ANGLES = np.linspace(0, 20, 100)  # deg
_SLIP_RATIOS = np.sinh(np.linspace(-3, 3, 201)) / np.sinh(3)  # from -1 to 1, denser near 0
_ELLIPSE_SLIP_ANGLES = (1, 2, 4, 6, 12)  # deg


def make_tire_plots(vehicle: Vehicle, tire_model: str, friction: float) -> list[Plot]:
    """Return plots of Fy, Fx and the combined-slip forces, for the left tire of each axle."""
    return [
        plot for axle in _LEFT_WHEEL_INDICES for plot in _make_axle_plots(vehicle, tire_model, friction, axle)
    ]


def _make_axle_plots(vehicle: Vehicle, tire_model: str, friction: float, axle: str) -> list[Plot]:
    tires, static_loads = vehicle.make_tires(tire_model), vehicle.make_chassis().static_load
    wheel_index = _LEFT_WHEEL_INDICES[axle]

    def compute_forces(load_factor: float, kappa: Any, alpha: Any) -> tuple[FloatArray, FloatArray]:
        """Return Fx and Fy in kN, with Fy positive for a positive slip angle `alpha`, rad."""
        kappa, tan_alpha = (slip[:, None] * np.ones(4) for slip in np.broadcast_arrays(kappa, np.tan(alpha)))
        fx, fy, _ = tires.compute_forces(
            load_factor * static_loads, kappa, tan_alpha, friction * np.ones(4), np.ones(4)
        )
        return fx[:, wheel_index] / 1e3, -fy[:, wheel_index] / 1e3

    def draw_lateral_force(axes: Any) -> None:
        for label, load_factor in _LOAD_FACTORS.items():
            _, fy = compute_forces(load_factor, 0.0, _SLIP_ANGLES / DEGREES_PER_RADIAN)
            axes.plot(_SLIP_ANGLES, fy, color=LOAD_COLORS[label])

    def draw_longitudinal_force(axes: Any) -> None:
        for label, load_factor in _LOAD_FACTORS.items():
            fx, _ = compute_forces(load_factor, _SLIP_RATIOS, 0.0)
            axes.plot(_SLIP_RATIOS, fx, color=LOAD_COLORS[label])

    def draw_friction_ellipse(axes: Any) -> None:
        peak_fx = friction * tires.formula.compute_peak_fx(static_loads)[wheel_index] / 1e3
        peak_fy = friction * tires.formula.compute_peak_fy(static_loads)[wheel_index] / 1e3
        theta = np.linspace(0, np.pi, 80)
        axes.plot(peak_fx * np.cos(theta), peak_fy * np.sin(theta), ":", color=GRAY)
        for slip_angle in _ELLIPSE_SLIP_ANGLES:
            fx, fy = compute_forces(1.0, _SLIP_RATIOS, slip_angle / DEGREES_PER_RADIAN)
            axes.plot(fx, fy, color=LOAD_COLORS["static load"], lw=1)
            axes.text(0, fy[len(fy) // 2], f"{slip_angle}°", ha="center", va="top", size=7.5)

    return [
        Plot(f"{axle}: lateral force, kN", "Slip angle, deg", draw_lateral_force),
        Plot(f"{axle}: longitudinal force, kN", "Slip ratio", draw_longitudinal_force),
        Plot(f"{axle}: friction ellipse, Fy in kN", "Fx, kN", draw_friction_ellipse),
    ]
