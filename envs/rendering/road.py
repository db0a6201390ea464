"""The stability scenes: the car on the road, each wheel's brake and tire force, and the yaw rate or roll."""

import cmath
import math
from typing import Any

import numpy as np

from ...common.signals import WHEELS
from ...dynamics.vehicle.chassis import GRAVITY
from ..config import Config
from ..tasks.stability import SAFE_LTR
from .canvas import (
    BLUE,
    GRAY,
    GREEN,
    LIGHT_GRAY,
    ORANGE,
    PANEL_COLOR,
    RED,
    TEXT_COLOR,
    UNIT_SQUARE,
    WHITE,
    Canvas,
    scale_shape,
)
from .scene import VIEW_HEIGHT, WIDTH, Scene

# The road view is on the left. The tire panel and the lower panel are on the right. All in pixels.
_ROAD_WIDTH, _TIRE_PANEL_HEIGHT = 400, 206
_PANEL_WIDTH = WIDTH - _ROAD_WIDTH
_ROAD_VIEW = (0, 0, _ROAD_WIDTH, VIEW_HEIGHT)
_TIRE_PANEL = (_ROAD_WIDTH, 0, _PANEL_WIDTH, _TIRE_PANEL_HEIGHT)
_LOWER_PANEL = (_ROAD_WIDTH, _TIRE_PANEL_HEIGHT, _PANEL_WIDTH, VIEW_HEIGHT - _TIRE_PANEL_HEIGHT)

# Rear-view outlines for a body of unit width and height.
_REAR_BODY = np.array([0.5, 0.5 + 0.55j, 0.41 + 1j, -0.41 + 1j, -0.5 + 0.55j, -0.5])
_REAR_WINDOW = np.array([0.38 + 0.6j, 0.33 + 0.9j, -0.33 + 0.9j, -0.38 + 0.6j])
_ROOF_LOAD = scale_shape(UNIT_SQUARE, 0.55, 0.1) + 1.06j


class RoadScene(Scene):
    """The scene of the yaw task. Its lower panel plots the yaw rate and its target."""

    ground_color, grid_color, lane_color = (233, 240, 229), (219, 228, 214), LIGHT_GRAY

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self.tire_formula, self.cg_to_rear_axle = (
            self.vehicle.make_tires().formula,
            self.vehicle.cg_to_rear_axle,
        )

    def draw(self, canvas: Canvas, signals: dict[str, float], task: Any, car: Any) -> None:
        self._draw_road(canvas, signals, task)
        self._draw_tire_panel(canvas, signals, task, car)
        self.draw_lower_panel(canvas, signals, task)

    def _draw_road(self, canvas: Canvas, signals: dict[str, float], task: Any) -> None:
        position, length = complex(signals["x"], signals["y"]), self.vehicle.length
        view = canvas.make_viewport(_ROAD_VIEW, self.ground_color, position, _ROAD_WIDTH / (9 * length))
        self.draw_grid(view, self.grid_color)
        # The road follows the intended trajectory, extrapolated at the current reference curvature.
        intended = self.get_trajectory("intended_x", "intended_y")
        speed = max(abs(signals["vx"]), 1.0)
        headings = task.intended_course + np.arange(16) * length / 2 * signals["yaw_rate_target"] / speed
        extrapolated = intended[-1] + np.cumsum(length / 2 * np.exp(1j * headings))
        centerline = np.concatenate([[-8 * length], intended[:-1:4], intended[-1:], extrapolated])
        view.draw_line(centerline, self.lane_color, 4 * self.vehicle.width * view.scale)
        view.draw_line(centerline, WHITE, 1.5)
        view.draw_line(intended, GREEN, 2)
        view.draw_line(self.get_trajectory("x", "y"), BLUE, 2)
        rear_axle = position - cmath.rect(self.cg_to_rear_axle, signals["yaw"])
        self.draw_body(view, rear_axle, signals["yaw"], RED if task.failure else BLUE)
        self.draw_wheels(view, rear_axle, signals["yaw"], signals)
        view.draw_text("intended", (10, 14), GREEN)
        view.draw_text("actual", (74, 14), BLUE)
        sideslip_label = f"sideslip {math.degrees(signals['sideslip']):z.1f}°"
        view.draw_text(sideslip_label, (_ROAD_WIDTH - 10, 14), anchor="midright")

    def _draw_tire_panel(self, canvas: Canvas, signals: dict[str, float], task: Any, car: Any) -> None:
        """Draw each tire's friction circle, force vector and brake position, with the car pointing up."""
        vehicle, yaw = self.vehicle, math.pi / 2
        center = 1j * (vehicle.length / 2 - vehicle.rear_overhang + 0.07 * vehicle.length)
        view = canvas.make_viewport(
            _TIRE_PANEL, PANEL_COLOR, center, 0.8 * _TIRE_PANEL_HEIGHT / vehicle.length
        )
        view.draw_polygon(self.compute_outline(0, yaw), WHITE, GRAY)
        self.draw_wheels(view, 0, yaw, signals)
        loads = np.array([signals[f"fz_{wheel}"] for wheel in WHEELS])
        peak_forces = car.friction * self.tire_formula.compute_peak_fy(loads)
        meters_per_newton = 0.8 * vehicle.wheelbase / (vehicle.mass * GRAVITY)
        meters_per_newton /= max(task.scenario.friction, 0.5)
        for wheel, position, peak_force, brake in zip(
            WHEELS, 1j * self.wheel_positions, peak_forces, task.position.brake, strict=True
        ):
            rotation = cmath.rect(1, yaw + signals[f"steer_{wheel}"])
            force = complex(signals[f"fx_{wheel}"], signals[f"fy_{wheel}"]) * rotation
            color = ORANGE if abs(force) > 0.9 * peak_force else GREEN
            view.draw_circle(position, peak_force * meters_per_newton, color, outline=True)
            view.draw_arrow(position, force * meters_per_newton, color)
            x, y = 8 if wheel.endswith("l") else _PANEL_WIDTH - 48, round(view.to_pixels(position)[0][1])
            view.draw_text(f"{min(abs(force) / max(peak_force, 1e-6), 1):.0%}", (x, y - 8), color)
            view.draw_gauge((x, y + 2, 40, 7), 0.0, brake, RED)
        view.draw_text("grip used", (8, 14), GREEN)
        view.draw_text("brake", (_PANEL_WIDTH - 8, 14), RED, anchor="midright")

    def draw_lower_panel(self, canvas: Canvas, signals: dict[str, float], task: Any) -> None:
        """Plot the history of the yaw rate and its target."""
        view = canvas.make_viewport(_LOWER_PANEL, PANEL_COLOR)
        elapsed = np.array([entry["time"] for entry in self.history]) - self.history[0]["time"]
        time_span = max(min(self.config.settings.time_limit, 6.0), elapsed[-1])
        plot_width = _PANEL_WIDTH - 16
        x = elapsed / time_span * plot_width - _PANEL_WIDTH / 2 + 8
        y_scale = 40 * task.scenario.speed / (task.scenario.friction * GRAVITY)  # pixels per rad/s
        view.draw_thin_line(np.array([-0.5, 0.5]) * plot_width - 8j, LIGHT_GRAY)
        for name, color in [("yaw_rate_target", GREEN), ("yaw_rate", BLUE)]:
            y = np.clip(y_scale * np.array([entry[name] for entry in self.history]), -68, 68)
            view.draw_line(x + 1j * (y - 8), color, 1.2)
        view.draw_text(f"yaw rate {math.degrees(signals['yaw_rate']):z.0f}°/s", (8, 10), BLUE)
        view.draw_text("target", (_PANEL_WIDTH - 8, 10), GREEN, anchor="midright")


class RolloverScene(RoadScene):
    """The scene of the rollover task. Its lower panel shows the roll, the wheel loads and the LTR."""

    # The ground is a paved test pad, because avoiding rollover takes the van out of its lane.
    ground_color, grid_color, lane_color = LIGHT_GRAY, (208, 212, 217), (234, 236, 239)

    def draw_lower_panel(self, canvas: Canvas, signals: dict[str, float], task: Any) -> None:
        """Draw a rear view, so that the car's right side is on the right of the frame."""
        vehicle, sin_roll = self.vehicle, math.sin(signals["roll"])
        has_heave = "z" in signals  # such a model also moves its wheels with the body
        roll_center = 1j * (vehicle.front_roll_center_height + vehicle.rear_roll_center_height) / 2
        radius, rotation = vehicle.wheel_radius, cmath.rect(1, -signals["roll"])
        # Pan and zoom to keep a tipping vehicle centered.
        center_x = 0.45 * sin_roll if has_heave else 0.0
        center = vehicle.height * (center_x + 0.37j + 0.2j * abs(sin_roll))
        scale = min(100 / vehicle.height, 110 / vehicle.width) / (1 + 0.4 * max(abs(sin_roll) - 0.15, 0))
        view = canvas.make_viewport(_LOWER_PANEL, PANEL_COLOR, center, scale)
        view.draw_line(center.real + np.array([-1, 1]) * vehicle.width, GRAY, 1)

        def apply_body_motion(points: Any) -> Any:
            return roll_center + 1j * signals.get("z", 0.0) + (points - roll_center) * rotation

        for side, sign in [("l", -1), ("r", 1)]:
            wheel = (
                scale_shape(UNIT_SQUARE, 0.7 * radius, 2 * radius)
                + sign * vehicle.rear_track / 2
                + 1j * radius
            )
            if has_heave:
                wheel = apply_body_motion(wheel + 1j * signals[f"travel_r{side}"])
            view.draw_polygon(wheel, TEXT_COLOR)
            x = 8 if side == "l" else _PANEL_WIDTH - 48
            for row, axle in enumerate("fr"):
                load = signals[f"fz_{axle}{side}"]
                view.draw_text(f"{load / 1000:.1f} kN", (x, 36 + 44 * row), TEXT_COLOR if load else RED)
                load_fraction = load / (0.6 * vehicle.mass * GRAVITY)
                view.draw_gauge((x, 46 + 44 * row, 40, 7), 0.0, load_fraction, TEXT_COLOR)
        shapes = [(_REAR_BODY, RED if task.failure else BLUE), (_REAR_WINDOW, WHITE)]
        if task.scenario.roof_load:
            shapes.append((_ROOF_LOAD, ORANGE))
        for shape, color in shapes:
            points = scale_shape(shape, vehicle.width, vehicle.height - radius) + 1j * radius
            view.draw_polygon(apply_body_motion(points), color)
        ltr, y = signals["ltr"], view.height - 14
        view.draw_text("loads", (8, 12), GRAY)
        view.draw_text(f"LTR {ltr:z.2f}", (8, y + 4))
        color = GREEN if abs(ltr) < SAFE_LTR else ORANGE if abs(ltr) < 1 else RED
        view.draw_gauge((76, y, _PANEL_WIDTH - 84, 8), 0.5, 0.5 + ltr / 2, color)
