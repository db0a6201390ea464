import re
from pathlib import Path

import chassis_gym as cg
import full_reference
import numpy as np
import pytest

WHEELS = ("fl", "fr", "rl", "rr")
MODELS = ("kinematic", "single_track", "eight_dof", "fourteen_dof")
TIRES = ("magic_formula", "dugoff", "linear")
FORMS = ("full", "small_roll", "no_roll_coupling", "no_unsprung_moment", "simplest")

PARKING, YAW, ROLLOVER = (f"chassis_gym/{name}-v0" for name in ("Parking", "YawStability", "Rollover"))
TASKS = [PARKING, YAW, ROLLOVER]
TASK_NAMES = ["parking", "yaw", "rollover"]
AGENTS = ["passive", "rule", "lqr", "mpc", "ppo"]
ENVIRONMENTS = [
    (PARKING, "kinematic"),
    (PARKING, "eight_dof"),
    (YAW, "single_track"),
    (YAW, "eight_dof"),
    (ROLLOVER, "eight_dof"),
    (PARKING, "fourteen_dof"),
    (YAW, "fourteen_dof"),
    (ROLLOVER, "fourteen_dof"),
]
parametrize_environments = pytest.mark.parametrize(("env_id", "model"), ENVIRONMENTS)
ignore_model_range_warnings = pytest.mark.filterwarnings(
    "ignore:The run .* holds? :chassis_gym.ModelRangeWarning"
)
DISTURBED = {"sensor_noise": 1.0, "action_delay": (0.0, 0.2), "friction_drop": 0.2, "friction_drop_time": 0.5}
TINY_RECIPE = {"frames": 1024, "interval": 512, "n_envs": 16, "batch_size": 256, "eval_episodes": 2}


def read_lane_keeping_example():
    """Return the source of the manual's lane_keeping.py."""
    page = (Path(__file__).parents[1] / "docs" / "extending.md").read_text("utf-8")
    return next(
        code for code in re.findall(r"```python\n(.*?)```", page, re.DOTALL) if "class LaneKeeping" in code
    )


def make_held_actions(space, steps, hold=10):
    """Return random actions, each held for `hold` steps so that the lagging actuators respond."""
    actions = np.random.default_rng(0).uniform(-1, 1, (steps // hold + 1, *space.shape))
    return np.repeat(actions, hold, axis=0)[:steps].astype(np.float32)


def get_wheel_columns(run, name):
    return run[[f"{name}_{wheel}" for wheel in WHEELS]].to_numpy()


def make_ramp(amplitude, start=0.2, rise=0.2):
    return lambda t: amplitude * min(max((t - start) / rise, 0.0), 1.0)


def make_step(amplitude, start=0.2):
    return lambda t: np.multiply(amplitude, t >= start)


def make_sine(amplitude, period=2.0, start=0.2):
    return lambda t: amplitude * np.sin(2 * np.pi * min(max((t - start) / period, 0.0), 1.0))


def zero_torque(t):
    return np.zeros(4)


# vehicle, speed, friction, steer, wheel torque (negative is brake)
RUNS = {
    "J-turn": ("sedan", 20, 0.8, make_ramp(0.063), zero_torque),
    "step steer": ("van", 25, 1.0, make_step(0.025), zero_torque),
    "limit sine": ("sedan", 30, 0.6, make_sine(0.09, period=1.4), zero_torque),
    "braking in a turn": ("van", 22, 1.0, make_ramp(0.03), make_step(-np.array([700, 700, 300, 300]), 1.0)),
    "trail braking": ("van", 22, 1.0, make_ramp(0.03), make_ramp(-np.array([700, 700, 300, 300]), 0.8)),
    "one brake": ("sedan", 25, 1.0, make_ramp(0.01), make_step(-np.array([0, 1000, 0, 0]), 1.0)),
    "town": ("van", 6, 1.0, make_step(0.1), make_step(np.array([0, 0, 300, 300]), 1.0)),
    "walking": ("sedan", 1.2, 1.0, make_ramp(0.5, rise=1.0), make_step(np.array([100, 100, 0, 0]), 1.0)),
}


def compute_max_error(values, reference):
    """Return the largest difference, as a fraction of the reference's peak."""
    return np.abs(np.asarray(values) - np.asarray(reference)).max() / np.abs(reference).max()


def compute_rms_error(values, reference):
    """Return the RMS difference, as a fraction of the reference's peak."""
    return np.sqrt(np.mean((np.asarray(values) - np.asarray(reference)) ** 2)) / np.abs(reference).max()


def compute_energy(run, car):
    """Return the kinetic plus potential energy, computed from the signals."""
    if "pitch" in run:
        return full_reference.FourteenDof(car).compute_invariants(run)[0]
    c = car.make_chassis()
    if "roll" not in run:
        return 0.5 * c.m * (run.vx**2 + run.vy**2) + 0.5 * c.Izz * run.yaw_rate**2
    u, r, p, sin, cos = run.vx, run.yaw_rate, run.roll_rate, np.sin(run.roll), np.cos(run.roll)
    v = run.vy - c.e / c.m * r
    kinetic = 0.5 * c.m * (u**2 + v**2) + c.e * v * r + c.H * (u * r * sin - v * p * cos)
    kinetic += 0.5 * (c.Izz + c.J * sin**2) * r**2 + 0.5 * c.Ixx * p**2 - c.Ixz * p * r * cos
    kinetic += 0.5 * c.Iw * (get_wheel_columns(run, "wheel_speed") ** 2).sum(axis=1)
    return kinetic + 0.5 * (c.kf + c.kr) * run.roll**2 + c.H * 9.81 * (cos - 1)


def make_scaled_sedan(scale):
    """Return the sedan scaled by dynamic similarity: an AGV at 0.2, a truck at 1.8."""
    car = cg.load_vehicle("sedan")
    powers = {"mass": 3, "inertia": 5, "stiffness": 4, "damping": 4.5, "torque": 4, "power": 3.5}
    powers |= dict.fromkeys(["axle", "axis", "height", "track", "length", "width", "overhang", "radius"], 1)
    changes = {
        name: value * scale ** powers[name.split("_")[-1]]
        for name, value in car
        if name.split("_")[-1] in powers and value is not None
    }
    changes |= {
        name: getattr(car, name) * scale**2 for name in ("drag_area", "front_lift_area", "rear_lift_area")
    }
    changes |= {
        name: getattr(car, name) / scale**3 for name in ("front_compliance_steer", "rear_compliance_steer")
    }
    return car.replace(**changes, tire=dict(car.tire.front) | {"FNOMIN": car.tire.front.FNOMIN * scale**3})
