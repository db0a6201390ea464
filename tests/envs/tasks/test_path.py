"""The geometry of reference paths."""

import numpy as np
import pytest
from chassis_gym.envs.tasks.path import Arc, append_arc, project_onto_path, update_arc_distances, wrap_angle
from hypothesis import given
from hypothesis import strategies as st

directions = st.sampled_from([-1.0, 1.0])
curvatures = st.floats(-0.2, 0.2)


@given(st.floats(-1e3, 1e3))
def test_wrap_angle_returns_equivalent_angle_within_pi(angle):
    wrapped = wrap_angle(angle)
    assert abs(wrapped) <= np.pi + 1e-12
    assert np.exp(1j * wrapped) == pytest.approx(np.exp(1j * angle), abs=1e-9)


@given(directions, st.lists(curvatures, min_size=3, max_size=3), st.floats(0.01, 5.99), st.floats(-1, 1))
def test_projection_recovers_path_distance_and_offset(direction, arc_curvatures, path_distance, offset):
    path = np.zeros((3, Arc.slot_count))
    for index, curvature in enumerate(arc_curvatures):
        append_arc(path, index, direction, 2.0, curvature)
    update_arc_distances(path, 3)
    x, y, yaw = Arc(path[int(path_distance // 2)]).compute_pose_at(path_distance % 2)
    index, arc_distance, lateral = project_onto_path(
        path, 0, x - offset * np.sin(yaw), y + offset * np.cos(yaw)
    )
    assert (Arc(path[index]).start + arc_distance, lateral) == pytest.approx(
        (path_distance, offset), abs=1e-6
    )
