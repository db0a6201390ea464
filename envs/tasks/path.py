"""Reference paths for the rear axle center, stored as tables of circular arcs.

A leg is a sequence of arcs with one driving direction. It ends at a cusp (a reversal) or at the goal.
"""

import math
from typing import Any

from ...dynamics.compiled import FloatArray, Record, atan2, cos, get_record, inline, jitable, rint, sin, sqrt


@inline
def wrap_angle(angle: Any) -> Any:
    """Return `angle` wrapped to [−π, π]."""
    return angle - 2 * math.pi * rint(angle / (2 * math.pi))


@inline
def rotate_to_frame(dx: float, dy: float, yaw: float) -> tuple[float, float]:
    """Return the longitudinal (forward) and lateral (left) components of (dx, dy) for the heading `yaw`."""
    return dx * cos(yaw) + dy * sin(yaw), dy * cos(yaw) - dx * sin(yaw)


class Arc(Record):
    """A path segment of constant curvature, in m and rad."""

    x: float  # x, y and yaw are the start pose
    y: float
    yaw: float
    curvature: float  # tan(steer) / wheelbase, independent of the driving direction
    direction: float  # 1 forward, −1 reverse, 0 in an unused table row
    length: float
    start: float  # path distance at the start of this arc
    leg_end: float  # path distance at the end of this arc's leg

    @inline
    def get_heading_at(self, distance: float) -> float:
        """Return the vehicle heading at `distance` from the start of the arc."""
        return self.yaw + self.curvature * self.direction * distance

    def compute_pose_at(self, distance: float) -> tuple[float, float, float]:
        """Return (x, y, yaw) at `distance` from the start of the arc."""
        half_angle = 0.5 * self.curvature * self.direction * distance
        chord = self.direction * distance * (sin(half_angle) / half_angle if abs(half_angle) > 1e-9 else 1.0)
        return (
            self.x + chord * cos(self.yaw + half_angle),
            self.y + chord * sin(self.yaw + half_angle),
            self.get_heading_at(distance),
        )

    def project_point(self, x: float, y: float) -> tuple[float, float]:
        """Return a point's distance along the arc or its extension, and its lateral offset to the left."""
        dx, dy = rotate_to_frame(x - self.x, y - self.y, self.yaw)
        k = self.curvature
        arc_distance = atan2(k * dx, 1.0 - k * dy) / k if abs(k) > 1e-9 else dx
        offset = (2.0 * dy - k * (dx**2 + dy**2)) / (1.0 + sqrt((k * dx) ** 2 + (1.0 - k * dy) ** 2))
        return arc_distance * self.direction, offset


@inline
def is_same_leg(path: FloatArray, index: int, neighbor_index: int) -> bool:
    """Return whether the adjacent arc `neighbor_index` exists and is in the same leg as arc `index`."""
    return (
        0 <= neighbor_index < len(path)
        and get_record(Arc, path, neighbor_index).direction == get_record(Arc, path, index).direction
    )


@jitable
def append_arc(path: FloatArray, index: int, direction: float, length: float, curvature: float) -> None:
    """Set row `index` of `path` to an arc that starts at the end of the previous one."""
    arc = get_record(Arc, path, index)
    if index > 0:  # the first arc retains its start pose
        previous = get_record(Arc, path, index - 1)
        arc.x, arc.y, arc.yaw = previous.compute_pose_at(previous.length)
    arc.direction, arc.length, arc.curvature = direction, length, curvature


@jitable
def update_arc_distances(path: FloatArray, arc_count: int) -> None:
    """Set `start` and `leg_end` of the first `arc_count` arcs."""
    distance = 0.0
    for i in range(arc_count):
        arc = get_record(Arc, path, i)
        arc.start = distance
        distance += arc.length
    for i in range(arc_count - 1, -1, -1):
        arc = get_record(Arc, path, i)
        if is_same_leg(path, i, i + 1):
            arc.leg_end = get_record(Arc, path, i + 1).leg_end
        else:
            arc.leg_end = arc.start + arc.length


@jitable
def project_onto_path(path: FloatArray, index: int, x: float, y: float) -> tuple[int, float, float]:
    """Project a point onto the leg of arc `index`, searching from that arc.

    Return the index of the arc found, the distance along it and the lateral offset to the left.
    """
    arc_distance, offset = get_record(Arc, path, index).project_point(x, y)
    index_step = -1 if arc_distance < 0.0 else 1
    while is_same_leg(path, index, index + index_step) and (
        arc_distance < 0.0 if index_step < 0 else arc_distance > get_record(Arc, path, index).length
    ):
        index += index_step
        arc_distance, offset = get_record(Arc, path, index).project_point(x, y)
    return index, arc_distance, offset


@inline
def find_heading_at(path: FloatArray, index: int, distance: float) -> tuple[int, float]:
    """Return the arc index and the heading at the path distance `distance`, in the leg of arc `index`.

    Beyond the ends of the leg, its first and last arcs are extrapolated.
    """
    while distance < get_record(Arc, path, index).start and is_same_leg(path, index, index - 1):
        index -= 1
    while is_same_leg(path, index, index + 1) and distance > get_record(Arc, path, index + 1).start:
        index += 1
    arc = get_record(Arc, path, index)
    return index, arc.get_heading_at(distance - arc.start)
