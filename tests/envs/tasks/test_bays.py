"""Tests of the parking bays and of the paths that are generated for them."""

import chassis_gym as cg
import gymnasium as gym
import numpy as np
import pytest
from chassis_gym.envs.random_stream import RandomStream
from chassis_gym.envs.tasks.bays import MAX_ARCS, Bay, generate_path
from chassis_gym.envs.tasks.path import Arc
from helpers import PARKING, make_scaled_sedan
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog


def get_footprint(vehicle):
    return gym.make(PARKING, vehicle=vehicle).unwrapped.config.build_car_and_setup()[1].footprint


def detect_overlap(footprint, first_pose, second_pose):
    """Return whether two cars intersect, from the feasibility of a linear program."""
    normals, bounds = [], []
    for x, y, yaw in (first_pose, second_pose):
        axes = np.array([[np.cos(yaw), np.sin(yaw)], [-np.sin(yaw), np.cos(yaw)]])
        center = axes @ [x, y] + [footprint.center, 0]
        half_extents = np.array([footprint.length, footprint.width]) / 2
        normals += [*axes, *-axes]
        bounds += [*(center + half_extents), *(half_extents - center)]
    return linprog([0, 0], normals, bounds, bounds=(None, None)).success


@given(st.floats(-9, 9), st.floats(-5, 5), st.floats(-4, 4))
def test_clearance_is_negative_exactly_when_cars_overlap(x, y, yaw):
    footprint, bay = get_footprint("sedan"), Bay().assign(x=0.5, y=-0.3, yaw=0.7)
    bay.place_neighbors(4.0)
    neighbor_poses = [(bay.x + offset, bay.y, bay.yaw) for offset in (-4.0, 4.0)]
    has_overlap = any(detect_overlap(footprint, (x, y, yaw), pose) for pose in neighbor_poses)
    assert (bay.compute_clearance(footprint, x, y, yaw) < 0) == has_overlap


@pytest.mark.filterwarnings("ignore:overflow")  # the random number generator relies on integer overflow
@given(
    st.sampled_from(["sedan", "van", make_scaled_sedan(0.2)]),
    st.integers(0, 2),
    st.sampled_from([-1, 1]),
    st.integers(0, 999),
)
def test_generated_path_is_feasible_reverses_and_clears_narrow_bay(vehicle, bay_type, side, seed):
    footprint, bay, table = get_footprint(vehicle), Bay(), np.zeros((MAX_ARCS, Arc.slot_count))
    arc_count = generate_path(table, bay, footprint, bay_type, side, RandomStream().assign(state=seed))
    arcs = [Arc(values) for values in table[:arc_count]]
    assert {arc.direction for arc in arcs} == {-1, 1}
    assert max(abs(arc.curvature) for arc in arcs) * footprint.turning_radius < 0.9
    poses = [arc.compute_pose_at(distance) for arc in arcs for distance in np.linspace(0, arc.length, 40)]
    min_clearance = min(bay.compute_clearance(footprint, *pose) for pose in poses)
    assert 0.1 * footprint.width < min_clearance < 0.5 * footprint.width
    assert np.sign(bay.y) == side
    goal_clearance = bay.compute_clearance(footprint, bay.x, bay.y, bay.yaw)
    is_parallel = bay_type == 0
    assert goal_clearance < (0.4 * footprint.length if is_parallel else 0.8 * footprint.width)


def test_reversing_into_parked_car_reports_collision():
    env = gym.make(PARKING, bay="parallel")
    agent = cg.make_agent("lqr", env)
    observation, _ = env.reset(seed=0)
    terminated = False
    while not terminated:
        action, _ = agent.predict(observation)
        observed = dict(zip(env.unwrapped.observation_names, observation, strict=True))
        if observed["direction"] < 0 and observed["leg_remaining"] < 0.5:
            action = np.array([action[0], -1, 0])
        observation, _, terminated, _, info = env.step(action)
    assert info["collision"]
    assert info["cost"] > 0.5
