# ---
# jupyter:
#   kernelspec: {display_name: Python 3, language: python, name: python3}
# ---

# %% [markdown]
# # Lab 4. Rollover
#
# In a turn, load transfers to the outer wheels. The load-transfer ratio (LTR) is (right load − left load) / total
# load, and the inner wheels lift at ±1. With the CG height $h$ and the track width $B$, the moment balance at road
# level gives
#
# $$\text{LTR} = \frac{2h}{B}\,\frac{a_y}{g} + \frac{2\,m_s h_s\,\varphi}{m B}, \qquad
#   \varphi = \frac{m_s h_s\,a_y}{k - m_s h_s\,g}$$
#
# A rigid vehicle would roll over at $a_y / g = B / 2h$, its static stability factor. The second term is due to body
# roll: the sprung mass $m_s$, at the height $h_s$ above the roll axis, shifts outward against the roll stiffness $k$.

# %%
import warnings

import chassis_gym as cg
import matplotlib.pyplot as plt
import numpy as np

warnings.simplefilter("ignore", cg.ModelRangeWarning)  # two-wheel lift is intended in this lab
van = cg.load_vehicle("van")

_, axes = plt.subplots(subplot_kw={"xlabel": "Lateral acceleration, g", "ylabel": "LTR", "ylim": (0, 1)})
for roof_load, color in [(0, "C0"), (200, "C1")]:
    car = van.with_payload(roof_load)
    track_width = (car.front_track + car.rear_track) / 2
    H = car.sprung_mass * car.sprung_cg_above_roll_axis
    roll_per_g = H * 9.81 / (car.front_roll_stiffness + car.rear_roll_stiffness - H * 9.81)
    rigid_ltr_per_g = 2 * car.cg_height / track_width
    ltr_per_g = rigid_ltr_per_g + 2 * H * roll_per_g / (car.mass * track_width)
    ay_in_g = np.array([0, 1])
    circles = cg.steady_cornering(car).circles
    axes.plot(ay_in_g, rigid_ltr_per_g * ay_in_g, ":", color=color, label=f"{roof_load} kg roof load: rigid")
    axes.plot(ay_in_g, ltr_per_g * ay_in_g, color=color, label="with body roll")
    axes.plot(circles.ay / 9.81, circles.ltr, "o", color=color, label="8-DOF model")
axes.legend()
plt.show()

# %% [markdown]
# ## Constrained control
#
# In a fishhook, the driver reverses the steering at the peak roll angle, and the body overshoots its steady-state
# roll angle. An LQR can only penalize the LTR relative to the other errors, with the same weight at every LTR. An MPC
# solves, at each step,
#
# $$\min_{u} \sum_k \left(r_k - r_{\text{target},k}\right)^2 + \ldots
#   \quad\text{subject to}\quad |\text{LTR}_k| \le \text{LTR}_\text{safe}$$
#
# over its prediction horizon. The constraint has no effect while it is inactive. The MPC acts before the limit is
# reached, and then holds the LTR at the limit. The constraint is soft, so the problem is always feasible.


# %%
def run_fishhook(agent, roof_load=150):
    return cg.run_maneuver("fishhook", van, agent=agent, speed="50mph", roof_load=roof_load)


def make_mpc_factory(**settings):
    return lambda env: cg.make_agent("mpc", env, **settings)


def plot_runs(runs_by_label):
    _, subplots = plt.subplots(1, 3, figsize=(12, 3.4), layout="constrained")
    for label, run in runs_by_label.items():
        legend_label = f"{label} (two-wheel lift)" if run.attrs["lifted"] else label
        for axes, values in zip(subplots, (run.ltr, np.degrees(run.yaw_rate), 3.6 * run.vx), strict=True):
            axes.plot(run.time, values, label=legend_label)
    for axes, title in zip(subplots, ("LTR", "Yaw rate, deg/s", "Speed, km/h"), strict=True):
        axes.set(title=title, xlabel="Time, s")
    subplots[0].legend()
    plt.show()


agents = {
    "passive": "passive",
    "LQR": "lqr",
    "MPC": "mpc",
    "MPC, no LTR constraint": make_mpc_factory(ltr_penalty=0),
}
plot_runs({label: run_fishhook(agent) for label, agent in agents.items()})

# %% [markdown]
# ## Exercise
#
# Constraint satisfaction depends on the accuracy of the prediction model. The MPC does not know the true load. It
# assumes `roof_load`, as a fraction of the van's mass of 1,479 kg. The roof now carries 350 kg. Prevent two-wheel lift
# while maintaining a lateral acceleration of at least 0.5 g. Solve this once by lowering `safe_ltr`, and once by
# correcting the model. Then apply your settings to the unloaded van. How much performance does the conservatism cost?

# %%
MINE = {"safe_ltr": 0.95, "roof_load": 0.05}

run = run_fishhook(make_mpc_factory(**MINE), roof_load=350)
plot_runs({"mine": run})
sustained_ay_in_g = np.nan_to_num(run.query("3 <= time <= 4.5").ay.abs().mean() / 9.81)
passed = not run.attrs["lifted"] and sustained_ay_in_g >= 0.5
print("Passed" if passed else "Failed")
print(f"Peak LTR {run.ltr.abs().max():.2f}, sustained lateral acceleration {sustained_ay_in_g:.2f} g")
