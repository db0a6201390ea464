"""Each controller's time per action, and the MPC against do-mpc on the same linear problem."""

import time
import warnings
from typing import Any

import chassis_gym as cg
import gymnasium as gym
import numpy as np
from rich.console import Console
from rich.table import Table
from timing import ENV_IDS, compare_rates, pin_to_one_core

with warnings.catch_warnings(action="ignore"):  # do-mpc warns about its optional dependencies
    import casadi
    import do_mpc

AGENTS = ("passive", "rule", "lqr", "mpc", "ppo")
SPEED, FRICTION = 25.0, 1.0
ACTUATORS = ["steer", "brake"]
# These settings disable move blocking and make the problem a QP, which one Gauss-Newton iteration solves.
LINEAR_SETTINGS = {
    "horizon": 10,
    "moves": 10,
    "damping": 0,
    "observer_gain": 0,
    "speed_weight": 0,
    "grip_penalty": 0,
}
LINEAR_SETTINGS |= {"steer_lead": 0, "front_grip": 1, "safe_sideslip": 0.05, "sideslip_penalty": 1}


def measure_action_microseconds(env_id: str, name: str, episode_count: int = 20) -> np.ndarray:
    env, times = gym.make(env_id), []
    agent = cg.make_agent(name, env)
    agent.predict(env.reset(seed=0)[0])
    for seed in range(episode_count):
        (observation, _), is_done = env.reset(seed=seed), False
        while not is_done:
            start = time.perf_counter()
            action, _ = agent.predict(observation)
            times.append(time.perf_counter() - start)
            observation, _, terminated, truncated, _ = env.step(action)
            is_done = terminated or truncated
    return 1e6 * np.array(times)


def make_linear_mpc(env: Any) -> Any:
    """Return the yaw MPC, configured to predict with linear tires at a constant speed."""
    agent = cg.make_agent("mpc", env, **LINEAR_SETTINGS)
    agent.prediction_parameters.tires = env.unwrapped.config.vehicle.make_tires("linear")
    agent.problem.car.assign(hold_speed=True).parameters.abs_slip = 0.0
    return agent


def make_do_mpc(env: Any, settings: Any) -> Any:
    """Return the same problem in do-mpc, built from `linearize` and the vehicle's data."""
    config = env.unwrapped.config
    vehicle, step = config.vehicle, config.step
    plant = cg.linearize(vehicle, "single_track", speed=SPEED, tire="linear")
    filter_coefficient = 1 - np.exp(
        -step / np.array([vehicle.steer_correction_lag, *[vehicle.brake_lag] * 4])
    )
    max_change = step * np.array(
        [vehicle.max_steer_correction_rate / vehicle.max_steer_correction, *[1 / vehicle.brake_rise_time] * 4]
    )
    torques = np.repeat([vehicle.max_front_brake_torque, vehicle.max_rear_brake_torque], 2)
    moments = torques / vehicle.wheel_radius * vehicle.make_chassis().wheel_y
    effort = np.array([settings.steer_effort, *[settings.brake_effort] * 4])

    model = do_mpc.model.Model("discrete")
    x, positions = model.set_variable("_x", "x", 2), model.set_variable("_x", "positions", 5)
    target, driver = model.set_variable("_x", "target"), model.set_variable("_x", "driver")
    commands, excess = model.set_variable("_u", "commands", 5), model.set_variable("_u", "excess")

    def compute_derivative(state: Any, actuator_positions: Any) -> Any:
        steer = driver + vehicle.max_steer_correction * actuator_positions[0]
        inputs = casadi.vertcat(steer, casadi.dot(moments, actuator_positions[1:]))
        return casadi.DM(plant.A) @ state + casadi.DM(plant.B) @ inputs

    next_positions = positions + filter_coefficient * (commands - positions)
    start_derivative = compute_derivative(x, positions)
    next_x = x + step / 2 * (
        start_derivative + compute_derivative(x + step * start_derivative, next_positions)
    )  # Heun's method
    reference = SPEED * driver / (vehicle.wheelbase + vehicle.understeer_gradient * SPEED**2)
    next_target = target + (reference - target) * step / 0.15
    for name, value in [
        ("x", next_x),
        ("positions", next_positions),
        ("target", next_target),
        ("driver", driver),
    ]:
        model.set_rhs(name, value)
    cost = ((next_x[1] - next_target) * SPEED / (0.25 * FRICTION * 9.81)) ** 2 + (
        settings.sideslip_penalty * excess
    ) ** 2
    cost += casadi.sumsqr(effort * commands) + casadi.sumsqr(settings.jolt * (commands - positions))
    model.set_expression("cost", cost)
    model.set_expression("change", (next_positions - positions) / max_change)
    model.set_expression("sideslip", next_x[0] / SPEED / settings.max_sideslip)
    model.setup()

    mpc = do_mpc.controller.MPC(model)
    mpc.settings.n_horizon, mpc.settings.t_step = settings.horizon, step
    mpc.settings.store_lagr_multiplier = False
    mpc.settings.supress_ipopt_output()
    mpc.set_objective(lterm=model.aux["cost"], mterm=casadi.DM(0))
    mpc.set_rterm(commands=0.0, excess=0.0)
    mpc.bounds["lower", "_u", "commands"], mpc.bounds["upper", "_u", "commands"] = [-1, 0, 0, 0, 0], 1
    for side, sign in [("up", 1), ("down", -1)]:
        mpc.set_nl_cons(f"rate_{side}", sign * model.aux["change"], ub=1)
        mpc.set_nl_cons(f"sideslip_{side}", sign * model.aux["sideslip"] - model.u["excess"], ub=1)
    mpc.setup()
    mpc.set_initial_guess()
    return mpc


def compare_with_do_mpc() -> list[str]:
    """Time both solvers on the observations of one closed-loop run, in order, so that both warm-start."""
    env = gym.make(
        ENV_IDS["yaw"], tire="linear", actuators=ACTUATORS, maneuver="sine_with_dwell", amplitude=2.0
    )
    agent = make_linear_mpc(env)
    peer = make_do_mpc(env, agent.problem)
    names, scales = env.unwrapped.observation_names, env.unwrapped.config.scales
    observation, _ = env.reset(seed=0, options={"speed": SPEED, "friction": FRICTION, "onset": 0.2})
    observations, states = [], []
    for _ in range(120):
        observed = dict(zip(names, observation * scales, strict=True))
        observed |= {"speed": SPEED, "speed_lost": 0.0, "friction_estimate": FRICTION}
        observations.append(np.array(list(observed.values())) / scales)
        motion = [SPEED * np.tan(observed["sideslip"]), observed["yaw_rate"]]
        positions = [observed[name] for name in env.unwrapped.action_names]
        states.append(np.array([*motion, *positions, observed["yaw_rate_target"], observed["driver_steer"]]))
        observation = env.step(agent.predict(observations[-1])[0])[0]

    commands = {}

    def run_agent() -> float:
        commands["chassis-gym"] = [
            agent.predict(observed, episode_start=k == 0)[0] for k, observed in enumerate(observations)
        ]
        return len(observations)

    def run_peer() -> float:
        peer.reset_history()
        commands["peer"] = [peer.make_step(state)[:5, 0] for state in states]
        return len(states)

    rates = compare_rates(run_agent, run_peer)
    difference, peak = np.abs(np.subtract(*commands.values())).max(), np.abs(commands["peer"]).max()
    return [*rates, f"{difference:.1e} of commands up to {peak:.2f}"]


def main() -> None:
    time_table = Table("Task", *AGENTS, title="Time per predict call, µs: median (99th percentile)")
    peer_table = Table(
        "chassis-gym /s", "do-mpc /s", "Ratio", "Largest difference", title="The yaw task's linear problem"
    )
    with pin_to_one_core():
        for task, env_id in ENV_IDS.items():
            percentiles = (
                np.percentile(measure_action_microseconds(env_id, name), [50, 99]) for name in AGENTS
            )
            time_table.add_row(task, *(f"{median:.0f} ({tail:.0f})" for median, tail in percentiles))
        peer_table.add_row(*compare_with_do_mpc())
    Console(width=110).print(time_table, peer_table)


if __name__ == "__main__":
    main()
