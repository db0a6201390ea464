"""The geometry of the double lane change course, and the clearance to its cones."""

import chassis_gym as cg
import numpy as np
import pandas as pd
import pytest
from chassis_gym.analysis.maneuvers.lane_change import (
    compute_bumper_offsets,
    compute_clearance,
    compute_lanes,
)

SEDAN = cg.load_vehicle("sedan")  # 1.8 m wide
X = np.arange(-10, 70, 0.01)
Y = np.interp(X, [18, 20, 42, 44], [0.1, 3.5, 3.5, 0.4])  # 0.1 m off center in the entry lane


@pytest.mark.parametrize(("width", "expected_widths"), [(1.8, [2.23, 2.8, 3.0]), (2.5, [3.0, 3.5, 3.5])])
def test_lanes_have_documented_dimensions(width, expected_widths):
    lanes = compute_lanes(SEDAN.replace(width=width))
    assert [lane.left_y - lane.right_y for lane in lanes] == pytest.approx(expected_widths)
    section_lengths = np.diff([x for lane in lanes for x in (lane.start_x, lane.end_x)])
    assert section_lengths == pytest.approx([12, 13.5, 11, 12.5, 12])
    assert lanes[1].right_y - lanes[0].left_y == pytest.approx(1)


def test_clearance_of_parallel_body_is_gap_to_nearest_boundary():
    assert compute_clearance(pd.DataFrame({"x": X, "y": Y, "yaw": 0.0}), SEDAN, 1) == pytest.approx(0.115)


def test_clearance_of_yawed_body_is_set_by_its_corner():
    rear, _ = compute_bumper_offsets(SEDAN)
    run = pd.DataFrame({"x": X, "y": -Y, "yaw": 0.1 * (X < 18)})
    expected = 1.115 - 0.1 + rear * np.sin(0.1) - 0.9 * np.cos(0.1)
    assert compute_clearance(run, SEDAN, -1) == pytest.approx(expected)


def test_clearance_is_nan_for_unfinished_run():
    assert np.isnan(compute_clearance(pd.DataFrame({"x": X, "y": Y, "yaw": 0.0})[:5000], SEDAN, 1))
