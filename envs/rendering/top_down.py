"""The default scene: a top view of the car on a ground grid, with its trajectory and its observation."""

import cmath
import math
from typing import Any

import numpy as np

from .canvas import BLUE, GRAY, LIGHT_GRAY, RED, WHITE, Canvas
from .scene import VIEW_HEIGHT, WIDTH, Scene

_VIEW_WIDTH = 8  # vehicle lengths
_LINE_HEIGHT = 16  # pixels
_MAX_LISTED_CHANNELS = 8  # keeps the list in the upper half of the view


class TopDownScene(Scene):
    """Follows the car and shows the x axis, the pose and the first observation channels in SI units."""

    def draw(self, canvas: Canvas, signals: dict[str, float], task: Any, car: Any) -> None:
        position, yaw = complex(signals["x"], signals["y"]), signals["yaw"]
        view_width = _VIEW_WIDTH * self.vehicle.length
        view = canvas.make_viewport((0, 0, WIDTH, VIEW_HEIGHT), LIGHT_GRAY, position, WIDTH / view_width)
        self.draw_grid(view, WHITE)
        view.draw_thin_line(position.real + view_width * np.array([-1, 1 + 0j]), GRAY)  # the x axis
        view.draw_line(self.get_trajectory("x", "y"), BLUE, 2)
        rear_axle = position - cmath.rect(self.vehicle.cg_to_rear_axle, yaw)
        self.draw_body(view, rear_axle, yaw, RED if task.failure else BLUE)
        self.draw_wheels(view, rear_axle, yaw, signals)

        pose = f"x {position.real:z.1f} m   y {position.imag:z.2f} m   yaw {math.degrees(yaw):z.1f}°"
        view.draw_text(pose, (10, 14))
        view.draw_text(f"reward {task.reward:z.2f}", (10, 14 + _LINE_HEIGHT))
        for row, (name, channel) in enumerate(list(self.config.channels.items())[:_MAX_LISTED_CHANNELS]):
            label = f"{name} {getattr(task.observation, name):z.3f} {channel.unit}".rstrip()
            view.draw_text(label, (WIDTH - 10, 14 + row * _LINE_HEIGHT), anchor="midright")
