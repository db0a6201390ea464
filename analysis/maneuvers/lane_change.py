"""The double lane change course, based on ISO 3888-2, and the vehicle's clearance to its cones.

The entry lane starts at x = 0 and is centered on y = 0. The geometry is that of a lane change to the left.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ...dynamics.vehicle import Vehicle

COURSE_LENGTH = 61.0  # m
APPROACH_LENGTH = 25.0  # m before the entry lane, and after the exit lane
THROTTLE_RELEASE_X = 2.0  # m into the entry lane


class Lane(NamedTuple):
    """A rectangle between two lines of cones, m."""

    start_x: float
    end_x: float
    right_y: float
    left_y: float


def compute_lanes(vehicle: Vehicle) -> list[Lane]:
    """Return the entry, offset and exit lanes, whose widths depend on the vehicle's width."""
    half_width = (1.1 * vehicle.width + 0.25) / 2
    return [
        Lane(0.0, 12.0, -half_width, half_width),
        Lane(25.5, 36.5, half_width + 1.0, half_width + 1.0 + vehicle.width + 1.0),
        Lane(49.0, COURSE_LENGTH, -half_width, -half_width + max(3.0, 1.3 * vehicle.width + 0.25)),
    ]


def compute_bumper_offsets(vehicle: Vehicle) -> tuple[float, float]:
    """Return the positions of the rear and front bumpers, in m ahead of the CG."""
    rear = -vehicle.cg_to_rear_axle - vehicle.rear_overhang
    return rear, rear + vehicle.length


def compute_clearance(run: pd.DataFrame, vehicle: Vehicle, side_sign: float) -> float:
    """Return the minimum lateral distance from the body to a lane boundary, m.

    It is negative if the body crosses a boundary, and otherwise NaN if the run ends before the course does.
    `side_sign` is 1 for a lane change to the left and -1 for one to the right.
    """
    x, y, yaw = run["x"].to_numpy(), side_sign * run["y"].to_numpy(), side_sign * run["yaw"].to_numpy()
    rear, front = compute_bumper_offsets(vehicle)
    half_width, rotation = vehicle.width / 2, np.exp(1j * yaw)
    corner_offsets = [(rear, half_width), (front, half_width), (front, -half_width), (rear, -half_width)]
    corners = [x + 1j * y + rotation * complex(*offset) for offset in corner_offsets]  # x + iy at each time
    clearance = np.inf
    for lane in compute_lanes(vehicle):
        for a, b in zip(corners, np.roll(corners, 1, axis=0), strict=True):
            overlaps = (np.maximum(a.real, b.real) >= lane.start_x) & (
                np.minimum(a.real, b.real) <= lane.end_x
            )
            # Clipped to the lane's length, the body edge a-b is closest to a boundary at an endpoint.
            slope = (b - a).imag / np.where(a.real == b.real, np.inf, (b - a).real)
            for endpoint in (a, b):
                clipped_x = np.clip(endpoint.real, lane.start_x, lane.end_x)
                clipped_y = (endpoint.imag + slope * (clipped_x - endpoint.real))[overlaps]
                clearance = np.minimum(clipped_y - lane.right_y, lane.left_y - clipped_y).min(
                    initial=clearance
                )
    has_finished = min(corner[-1].real for corner in corners) > COURSE_LENGTH
    return float(clearance) if clearance < 0 or has_finished else np.nan
