"""CommonRoad's multibody model of the van, and a matching `Vehicle`."""

import chassis_gym as cg
import numpy as np
from scipy.integrate import odeint
from vehiclemodels.init_mb import init_mb
from vehiclemodels.parameters_vehicle3 import parameters_vehicle3
from vehiclemodels.vehicle_dynamics_mb import vehicle_dynamics_mb

# CommonRoad's tire force is discontinuous at zero camber, so both models omit the camber and shift terms.
CAMBER_AND_SHIFT_TERMS = "p_dx3 p_dy3 p_hy1 p_hy3 p_vy1 p_vy3 r_vy1 r_vy3 p_hx1 p_vx1 r_hx1 r_hy1 r_by3"


def make_commonroad_van():
    """Return the van with CommonRoad's tire, whose stiffness and peak force are proportional to the load."""
    van = cg.load_vehicle("van")
    no_load_terms = dict.fromkeys(
        ["PDX2", "PEX2", "PEX3", "PKX2", "PKX3", "REX2", "PDY2", "PEY2", "REY2"], 0.0
    )
    proportional_stiffness = {"PKY2": 2000.0, "PKY1": -21.92 * 1000}
    no_camber = dict.fromkeys(["PDY3", "PKY3", "PHY3", "PVY3", "PVY4"], 0.0)
    # CommonRoad's model has no drag, rolling resistance, relaxation or suspension steer.
    unmodeled_effects = dict.fromkeys(
        [
            "drag_area",
            "side_force_area",
            "rolling_resistance",
            "front_bump_toe",
            "front_compliance_steer",
            "relaxation_length",
        ],
        0,
    )
    return van.replace(
        ackermann=0,
        **unmodeled_effects,
        tire=dict(van.tire.rear) | no_load_terms | proportional_stiffness | no_camber,
    )


def simulate_multibody(speed, times, steer, deceleration):
    """Return CommonRoad's signals in ISO 8855 axes, for the road-wheel angle and requested deceleration."""
    parameters = parameters_vehicle3()
    for name in CAMBER_AND_SHIFT_TERMS.split():
        setattr(parameters.tire, name, 0.0)
    steer_rate = np.gradient(steer, times)

    def compute_derivative(state, t):
        inputs = [np.interp(t, times, steer_rate), -np.interp(t, times, deceleration)]
        return vehicle_dynamics_mb(list(state), inputs, parameters)

    initial_state = init_mb([0, 0, 0, speed, 0, 0, 0], parameters)
    states = odeint(compute_derivative, initial_state, times, hmax=0.02).T
    vx, yaw_rate, roll, pitch, sprung_vy = states[[3, 5, 6, 8, 10]]
    front_axle_roll, front_axle_vy, front_axle_z, rear_axle_vy = states[[13, 15, 16, 20]]
    momentum = parameters.m_s * sprung_vy + parameters.m_uf * front_axle_vy + parameters.m_ur * rear_axle_vy
    front_load = 2 * parameters.K_zt * (front_axle_z + parameters.R_w * (np.cos(front_axle_roll) - 1))
    return {
        "yaw_rate": yaw_rate,
        "ay": np.gradient(momentum, times) / parameters.m + vx * yaw_rate,
        "roll": -roll,  # CommonRoad's z axis points down
        "pitch": -pitch,
        "ax": np.gradient(vx, times) - yaw_rate * sprung_vy,
        "load_transfer": front_load - front_load[0],
    }
