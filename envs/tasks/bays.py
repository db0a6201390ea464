"""Parking bays between two parked cars, and the generation of reference paths into them."""

import math

from ...dynamics.compiled import FloatArray, Record, cos, get_record, inline, jitable, maximum, minimum, sin
from ...dynamics.vehicle import Vehicle
from ..random_stream import RandomStream
from .path import Arc, append_arc, rotate_to_frame, update_arc_distances

BAYS = ("parallel", "perpendicular", "angled")
PARALLEL, PERPENDICULAR, ANGLED = range(3)
MAX_ARCS = 5


class Footprint(Record):
    """The car's bounding rectangle and turning geometry, in m. The parked cars have the same."""

    length: float
    width: float
    center: float  # distance from the rear axle forward to the center of the rectangle
    wheelbase: float
    turning_radius: float  # of the rear axle center, at full lock


def build_footprint(vehicle: Vehicle) -> Footprint:
    return Footprint().assign(
        length=vehicle.length,
        width=vehicle.width,
        center=vehicle.length / 2 - vehicle.rear_overhang,
        wheelbase=vehicle.wheelbase,
        turning_radius=vehicle.wheelbase / math.tan(vehicle.max_steer),
    )


class Bay(Record):
    """The goal pose and the two parked cars, which are placed symmetrically about it."""

    x: float  # x, y and yaw are the goal pose of the rear axle
    y: float
    yaw: float
    neighbor_x: float  # offset of one parked car, in the goal frame
    neighbor_y: float

    def compute_clearance(self, footprint: Footprint, x: float, y: float, yaw: float) -> float:
        """Return the clearance to the nearest parked car for a rear-axle pose, in m; negative on overlap.

        It is the largest separation over the edge normals of both rectangles (separating axis theorem).
        """
        c, s = cos(yaw - self.yaw), sin(yaw - self.yaw)
        offset_x, offset_y = rotate_to_frame(x - self.x, y - self.y, self.yaw)
        offset_x, offset_y = offset_x + footprint.center * (c - 1.0), offset_y + footprint.center * s
        longitudinal_extent = 0.5 * (footprint.length * (1.0 + abs(c)) + footprint.width * abs(s))
        lateral_extent = 0.5 * (footprint.width * (1.0 + abs(c)) + footprint.length * abs(s))
        clearance = math.inf
        for side in (-1.0, 1.0):
            dx, dy = offset_x - side * self.neighbor_x, offset_y - side * self.neighbor_y
            longitudinal_gap = maximum(abs(dx), abs(dx * c + dy * s)) - longitudinal_extent
            lateral_gap = maximum(abs(dy), abs(dy * c - dx * s)) - lateral_extent
            clearance = minimum(clearance, maximum(longitudinal_gap, lateral_gap))
        return clearance

    @inline
    def place_neighbors(self, spacing: float) -> None:
        """Place the parked cars `spacing` m from the goal along the aisle, which is the x axis."""
        self.neighbor_x, self.neighbor_y = rotate_to_frame(spacing, 0.0, self.yaw)


@jitable
def generate_path(
    path: FloatArray, bay: Bay, footprint: Footprint, bay_type: int, side: float, random: RandomStream
) -> int:
    """Sample a path from the origin into a bay, write it to `path` and `bay`, and return the arc count.

    `bay_type` is an index into `BAYS`. `side` is 1 for a bay on the left and −1 for one on the right.
    """
    for i in range(len(path)):
        get_record(Arc, path, i).direction = 0.0
    radius = footprint.turning_radius * random.uniform(1.15, 1.4)  # leaves steering margin for feedback
    aisle_gap = footprint.width * random.uniform(0.45, 0.8)
    append_arc(path, 0, 1.0, footprint.wheelbase * random.uniform(2.2, 3.2), 0.0)
    if bay_type == PARALLEL:
        # Drive past the bay, reverse through an S-curve, and drive forward to its center.
        turn_angle = math.acos(maximum(1.0 - (footprint.width + aisle_gap) / (2.0 * radius), 0.0))
        append_arc(path, 1, -1.0, footprint.wheelbase * random.uniform(0.1, 0.4), 0.0)
        append_arc(path, 2, -1.0, radius * turn_angle, side / radius)
        append_arc(path, 3, -1.0, radius * turn_angle, -side / radius)
        append_arc(path, 4, 1.0, footprint.wheelbase * random.uniform(0.28, 0.38), 0.0)
        arc_count, spacing = 5, footprint.length * 1.2
    else:
        # Turn away from the row, reverse through the remaining angle, and reverse straight into the bay.
        angle = math.pi / 2 if bay_type == PERPENDICULAR else math.radians(random.uniform(45.0, 65.0))
        forward_angle = angle * random.uniform(0.25, 0.45)
        half_width = footprint.width / 2
        front_extent = (footprint.center + footprint.length / 2) * sin(angle) + half_width * cos(angle)
        depth = half_width + aisle_gap + front_extent - radius * (2.0 * cos(forward_angle) - 1.0 - cos(angle))
        append_arc(path, 1, 1.0, radius * forward_angle, -side / radius)
        append_arc(path, 2, -1.0, radius * (angle - forward_angle), side / radius)
        append_arc(path, 3, -1.0, maximum(depth / sin(angle), footprint.wheelbase), 0.0)
        arc_count, spacing = 4, footprint.width * random.uniform(1.25, 1.45) / sin(angle)
    update_arc_distances(path, arc_count)
    last_arc = get_record(Arc, path, arc_count - 1)
    bay.x, bay.y, bay.yaw = last_arc.compute_pose_at(last_arc.length)
    _widen_bay(path, arc_count, bay, footprint, spacing, footprint.width * random.uniform(0.14, 0.22))
    return arc_count


@jitable
def _widen_bay(
    path: FloatArray, arc_count: int, bay: Bay, footprint: Footprint, spacing: float, margin: float
) -> None:
    """Increase `spacing` until the path's clearance is at least `margin`. Arc 0, in the aisle, is skipped."""
    bay.place_neighbors(spacing)
    checked_spacing = 0.0
    while checked_spacing != spacing:
        checked_spacing = spacing
        for i in range(1, arc_count):
            arc = get_record(Arc, path, i)
            interval_count = int(arc.length / (0.05 * footprint.wheelbase)) + 1
            for k in range(interval_count + 1):
                x, y, yaw = arc.compute_pose_at(arc.length * k / interval_count)
                while bay.compute_clearance(footprint, x, y, yaw) < margin:
                    spacing += 0.02 * footprint.width
                    bay.place_neighbors(spacing)
