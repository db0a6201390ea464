# ---
# jupyter:
#   kernelspec: {display_name: Python 3, language: python, name: python3}
# ---

# %% [markdown]
# # Lab 1. Kinematics and parking
#
# At low speed, tire slip is negligible, so each wheel moves in the direction in which it points. With the rear
# axle at $(x, y)$, the heading $\psi$, the wheelbase $L$ and the steer angle $\delta$, the kinematic model is
#
# $$\dot x = v\cos\psi, \qquad \dot y = v\sin\psi, \qquad \dot\psi = \frac{v}{L}\tan\delta$$
#
# A constant steer angle therefore gives a circle of radius $L / \tan\delta$, independent of the speed.

# %%
import chassis_gym as cg
import control
import gymnasium as gym
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

car = cg.load_vehicle("sedan")
L = car.wheelbase
_, axes = plt.subplots(subplot_kw={"aspect": "equal", "xlabel": "x, m", "ylabel": "y, m"})
for steer in (0.3, 0.45, 0.6):
    run = cg.simulate(car, "kinematic", speed=2, duration=28, steer=steer, hold_speed=True)
    rear_axle = run.x + 1j * run.y - car.cg_to_rear_axle * np.exp(1j * run.yaw)  # x and y are at the CG
    axes.plot(np.real(rear_axle), np.imag(rear_axle), label=f"L / tan({steer}) = {L / np.tan(steer):.1f} m")
axes.legend()
plt.show()

# %% [markdown]
# ## Pure pursuit with steering lag
#
# Pure pursuit steers along the circular arc to the path point at the lookahead distance $\ell$. Linearized about a
# straight path, with the lateral error $e$ and the heading error $\theta$, the control law and the actuator are
#
# $$\delta_c = -\frac{2L}{\ell^2}\,(e + \ell\,\theta), \qquad \tau\dot\delta = \delta_c - \delta$$
#
# where $\tau$ is the steering time constant. The closed-loop characteristic polynomial is
# $\tau s^3 + s^2 + 2 (v/\ell) s + 2 (v/\ell)^2$. By the Routh criterion, the loop is stable only for $\ell > v\tau$.


# %%
def build_error_dynamics(speed, steer_lag):
    """Return A and B for the states (e, theta, delta), with the commanded steer angle as the input."""
    A = [[0, speed, 0], [0, 0, speed / L], [0, 0, -1 / steer_lag]]
    return np.array(A), np.array([[0], [0], [1 / steer_lag]])


def compute_initial_response(gains, speed=2.0, steer_lag=0.4):
    """Return the time and the closed-loop lateral error, starting from a lateral error of 0.2 m."""
    A, B = build_error_dynamics(speed, steer_lag)
    closed_loop = control.ss(A - B @ np.atleast_2d(gains), B, [1, 0, 0], 0)
    response = control.initial_response(closed_loop, np.linspace(0, 8, 400), [0.2, 0, 0])
    return response.time, response.outputs


_, axes = plt.subplots(subplot_kw={"xlabel": "Time, s", "ylabel": "Lateral error, m", "ylim": (-0.4, 0.4)})
for lookahead in (0.75, 1.5, 3.0):
    gains = [2 * L / lookahead**2, 2 * L / lookahead, 0]
    axes.plot(*compute_initial_response(gains), label=f"pure pursuit, lookahead {lookahead} m")

# The LQR's plant includes the lag, so it also feeds back delta. It minimizes the integral of x'Qx + u'Ru.
gains, _, _ = control.lqr(*build_error_dynamics(2.0, 0.4), np.diag([1 / 0.1**2, 1 / 0.2**2, 0]), 1 / 0.3**2)
axes.plot(*compute_initial_response(gains), "k", label="LQR")
axes.legend()
plt.show()

# %% [markdown]
# ## The parking task
#
# The parking task adds what the linear model omits: curves, reversals, a steering rate limit and two parked cars.
# The `rule` agent is pure pursuit. Here both agents control a car with a steering lag of 0.4 s, four times the lag
# that they were tuned for.

# %%
slow_steering_car = car.replace(steer_lag=0.4)


def evaluate_agent(agent_name, episode_count=40, **settings):
    """Return each episode's success flag and duration, and the first episode's signals at each step."""
    env = gym.make("chassis_gym/Parking-v0", vehicle=slow_steering_car)
    agent = cg.make_agent(agent_name, env, **settings)
    outcomes, first_trajectory = [], []
    for seed in range(episode_count):
        observation, info = env.reset(seed=seed)
        done = False
        while not done:
            observation, _, terminated, truncated, info = env.step(agent.predict(observation)[0])
            done = terminated or truncated
            if seed == 0:
                first_trajectory.append(env.unwrapped.signals())
        outcomes.append((info["is_success"], env.unwrapped.signals()["time"]))
    return *np.transpose(outcomes), pd.DataFrame(first_trajectory)


_, (path_axes, error_axes) = plt.subplots(1, 2, figsize=(10, 3.5), layout="constrained")
for agent_name in ("rule", "lqr"):
    successes, durations, trajectory = evaluate_agent(agent_name)
    path_axes.plot(trajectory.rear_x, trajectory.rear_y)
    error_axes.plot(trajectory.time, trajectory.lateral_error, label=agent_name)
    print(f"{agent_name}: success rate {successes.mean():.0%}, median duration {np.median(durations):.1f} s")
path_axes.set(aspect="equal", xlabel="x, m", ylabel="y, m")
error_axes.set(xlabel="Time, s", ylabel="Lateral error, m")
error_axes.legend()
plt.show()

# %% [markdown]
# ## Exercise
#
# Tune pure pursuit to park this car with a success rate of at least 95% and a median duration of at most 20 s.
# `lookahead` is $\ell$ in wheelbases, and `cruise_speed` is in m/s. Before you run it, use $\ell > v\tau$ to predict
# the direction in which each setting should change, and the resulting trade-off.

# %%
MINE = {"lookahead": 0.3, "cruise_speed": 2.5}

successes, durations, _ = evaluate_agent("rule", **MINE)
success_rate, median_duration = successes.mean(), np.median(durations)
passed = success_rate >= 0.95 and median_duration <= 20
print("Passed" if passed else "Failed")
print(f"Success rate {success_rate:.0%}, median duration {median_duration:.1f} s")
