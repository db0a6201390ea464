"""The base class of scenes: the top view of the car, the status bar and the signal history."""

import cmath
from typing import Any

import numpy as np

from ...common.signals import WHEELS
from ...dynamics.compiled import FloatArray, as_array
from ..config import Config
from .canvas import BLUE, GRAY, GREEN, RED, TEXT_COLOR, UNIT_SQUARE, WHITE, Canvas, Color, Frame, scale_shape

WIDTH, HEIGHT, STATUS_BAR_HEIGHT = 640, 400, 32  # pixels
VIEW_HEIGHT = HEIGHT - STATUS_BAR_HEIGHT
_MAX_HISTORY_LENGTH = 1000  # frames

# Outlines for a body of unit length and width.
_HALF_BODY = np.array([0.5 + 0.25j, 0.47 + 0.42j, 0.38 + 0.5j, -0.44 + 0.5j, -0.49 + 0.42j, -0.5 + 0.25j])
_BODY = np.concatenate([_HALF_BODY, np.conj(_HALF_BODY[::-1])])
_WINDSHIELD = np.array([0.24 + 0.36j, 0.1 + 0.3j, 0.1 - 0.3j, 0.24 - 0.36j, 0.27])
_REAR_WINDOW = np.array([-0.24 + 0.28j, -0.33 + 0.32j, -0.33 - 0.32j, -0.24 - 0.28j])
_GLASS_COLOR = (205, 222, 235)


class Scene:
    """Renders one environment. Subclass it, implement `draw`, and assign the subclass to `Task.scene`.

    No method is compiled. Points are complex numbers x + iy, in m. A scene must hold only picklable data,
    so that its environment can be copied. Its attributes are:

    - `config`, `vehicle`: the environment's configuration and its nominal vehicle.
    - `history`: the signals of the last 1,000 frames rendered in this episode, including the current one.
    - `wheel_positions`: the wheel centers relative to the rear axle, in the order fl, fr, rl, rr.
    """

    def __init__(self, config: Config) -> None:
        self.config, self.vehicle = config, config.vehicle
        self.history: list[dict[str, float]] = []
        wheel_x = np.array([self.vehicle.wheelbase, self.vehicle.wheelbase, 0, 0])
        self.wheel_positions = wheel_x + 1j * self.vehicle.make_chassis().wheel_y
        self._episode_key: Any = None

    # Hooks.

    def begin(self, task: Any, table: FloatArray) -> None:
        """Precompute the geometry that is constant during an episode. Not compiled; optional.

        Called before the first `draw` of each episode, with the environment's task record and table. Store
        the results as attributes of the scene.
        """

    def draw(self, canvas: Canvas, signals: dict[str, float], task: Any, car: Any) -> None:
        """Draw one frame, except for the status bar. Not compiled; required.

        Called for every frame. It must fill the top `VIEW_HEIGHT` rows of `canvas`, which are uninitialized.
        `signals` has the values of `env.signals()`. `task` and `car` are views of the simulation state and
        must not be modified.
        """
        raise NotImplementedError

    # Helpers for `draw`.

    def get_trajectory(self, x_signal: str, y_signal: str) -> Any:
        """Return the history of two signals as an array of points. A helper for `draw`."""
        return np.array([complex(signals[x_signal], signals[y_signal]) for signals in self.history])

    def compute_outline(self, rear_axle: complex, yaw: float, shape: Any = _BODY) -> Any:
        """Return the unit-size `shape` scaled to the vehicle and placed at a pose. A helper for `draw`."""
        vehicle = self.vehicle
        points = (
            scale_shape(shape, vehicle.length, vehicle.width) + vehicle.length / 2 - vehicle.rear_overhang
        )
        return rear_axle + cmath.rect(1, yaw) * points

    def draw_grid(self, view: Canvas, color: Color) -> None:
        """Draw ground-fixed lines one vehicle length apart around the view's center. A helper for `draw`."""
        spacing = self.vehicle.length
        origin = spacing * complex(round(view.center.real / spacing), round(view.center.imag / spacing))
        for k in range(-5, 6):
            view.draw_thin_line(origin + spacing * (k + np.array([-6j, 6j])), color)
            view.draw_thin_line(origin + spacing * (1j * k + np.array([-6, 6])), color)

    def draw_body(self, view: Canvas, rear_axle: complex, yaw: float, color: Color) -> None:
        """Draw the top view of the body at a rear-axle pose. A helper for `draw`."""
        view.draw_polygon(self.compute_outline(rear_axle, yaw), color)
        for window in (_WINDSHIELD, _REAR_WINDOW):
            view.draw_polygon(self.compute_outline(rear_axle, yaw, window), _GLASS_COLOR)

    def draw_wheels(self, view: Canvas, rear_axle: complex, yaw: float, signals: dict[str, float]) -> None:
        """Draw the four wheels at their steering angles in `signals`. A helper for `draw`."""
        tire = scale_shape(UNIT_SQUARE, 2 * self.vehicle.wheel_radius, 0.7 * self.vehicle.wheel_radius)
        for wheel, position in zip(WHEELS, self.wheel_positions, strict=True):
            points = position + tire * cmath.rect(1, signals[f"steer_{wheel}"])
            view.draw_polygon(rear_axle + cmath.rect(1, yaw) * points, TEXT_COLOR)

    # Renderer interface.

    def render(self, task: Any, car: Any, table: FloatArray) -> Frame:
        """Return a (400, 640, 3) RGB frame. The renderer calls it; it calls the hooks and is not one."""
        signals = {name: float(value) for name, value in (car.signals() | task.signals(car)).items()}
        signals["time"] = task.steps * self.config.step
        episode_key = (task.random.state, as_array(task.scenario).tobytes())
        if episode_key != self._episode_key or signals["time"] < self.history[-1]["time"]:
            self._episode_key, self.history = episode_key, []
            self.begin(task, table)
        if self.history and self.history[-1]["time"] == signals["time"]:
            self.history.pop()
        self.history.append(signals)
        del self.history[:-_MAX_HISTORY_LENGTH]

        frame = np.empty((HEIGHT, WIDTH, 3), np.uint8)
        canvas = Canvas.from_frame(frame)
        self.draw(canvas, signals, task, car)
        self._draw_status_bar(
            canvas.make_viewport((0, VIEW_HEIGHT, WIDTH, STATUS_BAR_HEIGHT), WHITE), signals, task
        )
        return frame

    def _draw_status_bar(self, view: Canvas, signals: dict[str, float], task: Any) -> None:
        center_y, position = STATUS_BAR_HEIGHT // 2, task.position
        view.draw_text(f"{signals['time']:.1f} s", (50, center_y), anchor="midright")
        view.draw_text(f"{3.6 * signals['vx']:z.0f} km/h", (122, center_y), anchor="midright")
        gauges = [
            ("steer", 0.5, 0.5 - position.steer / 2, BLUE),
            ("drive", 0.5, 0.5 + (position.drive + position.motors.mean()) / 2, GREEN),
            ("brake", 0.0, position.brake.max(), RED),
        ]
        for k, (label, start, end, color) in enumerate(gauges):
            view.draw_text(label, (178 + 114 * k, center_y), GRAY, anchor="midright")
            view.draw_gauge((184 + 114 * k, center_y - 4, 64, 8), start, end, color)
        if task.ended:
            causes = [name.replace("_", " ") for name in task.failures.layout if getattr(task.failures, name)]
            outcome = causes[0] if causes else "success" if task.success else "no success"
            color = RED if causes else GREEN if task.success else GRAY
            view.draw_text(outcome.upper(), (WIDTH - 10, center_y), color, 22, "midright")
