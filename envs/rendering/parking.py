"""The parking scene: a top view of the bays, the parked cars, the directed path and the steered wheels."""

import cmath
from typing import Any

import numpy as np

from ...dynamics.compiled import FloatArray
from ..tasks.path import Arc
from .canvas import BLUE, GRAY, GREEN, LIGHT_GRAY, ORANGE, TEXT_COLOR, UNIT_SQUARE, WHITE, Canvas, scale_shape
from .scene import VIEW_HEIGHT, WIDTH, Scene

_MAX_VIEW_WIDTH = 16  # wheelbases; on a longer path the view follows the car
_CHEVRON = np.array([-1 + 1j, 0.2, -1 - 1j])


class ParkingScene(Scene):
    """The scene of the parking task."""

    def begin(self, task: Any, table: FloatArray) -> None:
        self.goal, self.goal_yaw = complex(task.bay.x, task.bay.y), float(task.bay.yaw)
        self.neighbor_offset = complex(task.bay.neighbor_x, task.bay.neighbor_y) * cmath.rect(
            1, self.goal_yaw
        )
        self._sample_path(Arc.view_columns(table))
        self._fit_view()

    def _sample_path(self, arcs: Any) -> None:
        """Sample points on every arc. This is vectorized because a custom path may have a million arcs."""
        used_rows = np.flatnonzero(arcs.direction)
        sample_counts = np.ceil(arcs.length[used_rows] / (0.15 * self.vehicle.wheelbase)).astype(int)
        rows = np.repeat(used_rows, sample_counts)
        first_samples = np.cumsum(sample_counts) - sample_counts
        sample_indices = np.arange(len(rows)) - np.repeat(first_samples, sample_counts)
        signed_lengths = arcs.direction[rows] * arcs.length[rows]
        signed_distances = signed_lengths * sample_indices / np.repeat(sample_counts, sample_counts)
        half_angles = 0.5 * arcs.curvature[rows] * signed_distances
        chords = signed_distances * np.sinc(half_angles / np.pi) * np.exp(1j * (arcs.yaw[rows] + half_angles))
        self.path_points = np.append(arcs.x[rows] + 1j * arcs.y[rows] + chords, self.goal)
        self.path_directions = arcs.direction[rows]
        self.path_distances = arcs.start[rows] + np.abs(signed_distances)

    def _fit_view(self) -> None:
        """Set `center` and `scale` to contain the three bays and the path with a margin."""
        outlines = [
            self.compute_outline(self.goal + k * self.neighbor_offset, self.goal_yaw) for k in (-1, 0, 1)
        ]
        margin = scale_shape(0.8 * self.vehicle.length * UNIT_SQUARE * 2, 1.0, 0.8)
        points = np.concatenate([*outlines, (self.path_points[:, None] + margin).ravel()])
        x, y = np.real(points), np.imag(points)
        self.center = complex(x.min() + x.max(), y.min() + y.max()) / 2
        self.scale = 0.97 * min(WIDTH / np.ptp(x), VIEW_HEIGHT / np.ptp(y))

    def draw(self, canvas: Canvas, signals: dict[str, float], task: Any, car: Any) -> None:
        rear_axle = complex(signals["rear_x"], signals["rear_y"])
        min_scale = WIDTH / (_MAX_VIEW_WIDTH * self.vehicle.wheelbase)
        center, scale = (self.center, self.scale) if self.scale > min_scale else (rear_axle, min_scale)
        view = canvas.make_viewport((0, 0, WIDTH, VIEW_HEIGHT), LIGHT_GRAY, center, scale)
        if self.neighbor_offset:
            self._draw_bays(view)
        view.draw_thin_line(self.compute_outline(self.goal, self.goal_yaw), GREEN, closed=True)
        self._draw_path(view, task.path_distance)
        view.draw_thin_line(self.get_trajectory("rear_x", "rear_y"), TEXT_COLOR)
        self.draw_body(view, rear_axle, signals["yaw"], BLUE)
        self.draw_wheels(view, rear_axle, signals["yaw"], signals)
        view.draw_circle(rear_axle, 2.5 / view.scale, WHITE)
        view.draw_text("forward", (10, 14), BLUE)
        view.draw_text("reverse", (68, 14), ORANGE)

    def _draw_bays(self, view: Canvas) -> None:
        vehicle, heading = self.vehicle, cmath.rect(1, self.goal_yaw)
        bay_center = self.goal + heading * (vehicle.length / 2 - vehicle.rear_overhang)
        is_parallel = abs((self.neighbor_offset / heading).imag) < vehicle.width / 2
        divider = (
            heading * (0.6j * vehicle.width if is_parallel else 0.55 * vehicle.length) * np.array([-1, 1])
        )
        for k in (-1.5, -0.5, 0.5, 1.5):
            view.draw_line(bay_center + k * self.neighbor_offset + divider, WHITE, 2)
        for k in (-1, 1):
            self.draw_body(view, self.goal + k * self.neighbor_offset, self.goal_yaw, GRAY)

    def _draw_path(self, view: Canvas, path_distance: float) -> None:
        """Draw the legs near `path_distance`, colored by direction, with a chevron at every seventh point."""
        draw_distance = 2 * _MAX_VIEW_WIDTH * self.vehicle.wheelbase
        visible_range = [path_distance - draw_distance, path_distance + draw_distance]
        first, last = np.searchsorted(self.path_distances, visible_range)
        reversals = first + 1 + np.flatnonzero(np.diff(self.path_directions[first:last]))
        for start, end in zip([first, *reversals], [*reversals, last], strict=True):
            points = self.path_points[start : end + 1]
            color = BLUE if self.path_directions[start] > 0 else ORANGE
            view.draw_line(points, color, 1.5)
            for k in range((3 - start) % 7, len(points) - 1, 7):
                tangent = cmath.rect(4.5 / view.scale, cmath.phase(points[k + 1] - points[k]))
                view.draw_line(points[k] + tangent * _CHEVRON, color, 1.5)
