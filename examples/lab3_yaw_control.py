# ---
# jupyter:
#   kernelspec: {display_name: Python 3, language: python, name: python3}
# ---

# %% [markdown]
# # Lab 3. Yaw control
#
# The FMVSS 126 test applies a sine with dwell of increasing amplitude to a car that coasts from 80 km/h. For
# stability, the yaw rate must decay to 35% of its peak 1 s after the steering ends, and to 20% after 1.75 s. For
# responsiveness, the lateral displacement must reach 1.83 m in 1.07 s, so a controller cannot pass by suppressing
# the turn. Without control, the sedan spins.

# %%
import chassis_gym as cg
import control
import matplotlib.pyplot as plt
import numpy as np

car = cg.load_vehicle("sedan")


def plot_test_series(**series_by_label):
    """Plot each FMVSS 126 series: the yaw rate of its last run, and two criteria against the amplitude."""
    _, (trace_axes, ratio_axes, displacement_axes) = plt.subplots(
        1, 3, figsize=(12, 3.4), layout="constrained"
    )
    for label, series in series_by_label.items():
        last_trace = series.traces[-1]
        trace_axes.plot(last_trace.time, np.degrees(last_trace.yaw_rate), label=label)
        ratio_axes.plot(series.runs.amplitude, 100 * series.runs["yaw_rate_ratio_1s"], ".")
        displacement_axes.plot(series.runs.amplitude, series.runs.lateral_displacement, ".")
    trace_axes.set(xlabel="Time, s", title="Yaw rate in the last run, deg/s")
    ratio_axes.set(xlabel="Amplitude, A", title="Yaw rate after 1 s, % of its peak")
    displacement_axes.set(xlabel="Amplitude, A", title="Lateral displacement, m")
    ratio_axes.axhline(35, color="k", linestyle="--")
    displacement_axes.plot([5, 11], [1.83, 1.83], "k--")
    trace_axes.legend()
    plt.show()


passive_series = cg.fmvss126(car)
plot_test_series(passive=passive_series)

# %% [markdown]
# ## An LQR for the yaw moment
#
# Braking one side produces a yaw moment $M_z$. With $x = (v, r - r_\text{target})$ and the linear model of lab 2,
#
# $$\dot x = A x + B M_z, \qquad M_z = -K x \quad\text{minimizes}\quad \int x^\top Q x + R M_z^2 \, dt$$
#
# Bryson's rule sets each weight to the inverse square of the maximum acceptable value. With the track width $B$, a
# brake torque $T$ on one wheel gives $M_z = T B / (2 R_w)$. This controller uses the front brakes, because braking the
# outer front wheel also reduces its lateral force, which adds to the stabilizing moment.

# %%
plant = cg.linearize(car, "single_track", speed=80 / 3.6)[:, "yaw_moment"]
max_yaw_moment = car.max_front_brake_torque * car.front_track / (2 * car.wheel_radius)


def design_controller(vy, yaw_rate_error, moment):
    """Return an LQR controller class, given the maximum acceptable value of each quantity in SI units.

    The proving ground instantiates the class with an environment.
    """
    K, _, _ = control.lqr(plant.A, plant.B, np.diag([vy**-2, yaw_rate_error**-2]), moment**-2)

    class StabilityController:
        def __init__(self, env):
            self.channel_names = env.unwrapped.observation_names
            self.scales = env.unwrapped.config.scales

        def predict(self, observation, state=None, episode_start=None, deterministic=True):
            measured = dict(zip(self.channel_names, observation * self.scales, strict=True))
            x = [measured["sideslip"] * measured["speed"], measured["yaw_rate_error"]]
            brake = -(K[0] @ x) / max_yaw_moment
            # The order is fl, fr, rl, rr. A negative command releases the brake.
            return np.array([brake, -brake, 0, 0]), state

    return StabilityController


# %% [markdown]
# ## Exercise
#
# These maximum errors are so large that the controller barely acts. Change them until the car passes the test. Then
# investigate further. How high can the gain be before the 50 ms brake lag causes chatter? Does your design still pass
# with `sensor_noise=1, action_delay=0.06`?

# %%
MINE = {"vy": 20.0, "yaw_rate_error": 2.0, "moment": 2000.0}

my_series = cg.fmvss126(car, agent=design_controller(**MINE), actuators="brake")
baseline_series = cg.fmvss126(car, agent="lqr", actuators="brake")
plot_test_series(passive=passive_series, mine=my_series, baseline=baseline_series)
passed = my_series.passed
print("Passed" if passed else "Failed")
print(f"{my_series.runs.passed.sum()} of {len(my_series.runs)} runs meet the criteria")
