# ---
# jupyter:
#   kernelspec: {display_name: Python 3, language: python, name: python3}
# ---

# %% [markdown]
# # Lab 5. Learning a controller
#
# A policy $\pi_\theta(a \mid o)$ is a small neural network that maps the observation to the commands. PPO increases the
# expected return $\mathbb{E}\sum_t \gamma^t R_t$ in small updates, each of which maximizes the clipped objective
#
# $$\mathbb{E}\left[\min\left(\rho A,\ \text{clip}(\rho, 1 - \epsilon, 1 + \epsilon)\,A\right)\right], \qquad
#   \rho = \frac{\pi_\theta(a \mid o)}{\pi_\text{old}(a \mid o)}$$
#
# where the advantage $A$ is the amount by which an action's return exceeds the expected return. In the yaw task, the
# reward per step is
#
# $$R = \text{tracking} \times \text{margin} \times \text{speed} \times \text{effort} \times \text{smoothness}$$
#
# Each factor is between 0 and 1, so the return of a 250-step episode is at most 250. This lab requires the `train`
# extra. It trains two policies, which takes one to two minutes each.

# %%
import chassis_gym as cg
import matplotlib.pyplot as plt
import pandas as pd

FRAMES = 2_000_000
EPISODES = 100

nominal_run_directory = cg.train("yaw", recipe={"frames": FRAMES})  # on the single-track model
_, axes = plt.subplots(figsize=(11, 3.8))
axes.imshow(plt.imread(nominal_run_directory / "learning_curve.png"))
axes.set_axis_off()
plt.show()

# %% [markdown]
# ## Comparison with MPC, and transfer to the 14-DOF model
#
# A single episode is not enough to compare controllers. The benchmark evaluates all controllers on the same scenarios,
# from seeds that training does not use, and computes paired differences. Both controllers are based on the single-track
# model only. The 14-DOF model adds roll, load transfer, wheel spin, suspension steer and tire relaxation. The last suite
# instead adds sensor noise and action delay.


# %%
def compare_agents(agents):
    """Benchmark `agents`, plot their mean returns, and return those by suite (rows) and agent (columns)."""
    suites = ["nominal", "transfer_fourteen_dof", "noise_delay"]
    result = cg.benchmark("yaw", agents, suites=suites, episodes=EPISODES)
    returns = result.episodes.groupby(["suite", "agent"], sort=False)["return"]
    mean_returns = returns.mean().unstack(sort=False)
    half_widths = 1.96 * returns.sem().unstack(sort=False)
    mean_returns.plot.bar(yerr=half_widths, rot=0, ylabel="Mean return with 95% interval", xlabel="")
    plt.show()
    print(f"Report: {result.folder / 'report.html'}")
    return mean_returns


mean_returns = compare_agents({"policy": nominal_run_directory, "mpc": "mpc"})
decrease = mean_returns.loc["nominal"] - mean_returns
print(pd.concat({"return": mean_returns, "decrease from nominal": decrease}, axis=1).round(1))

# %% [markdown]
# ## Exercise
#
# A policy is reliable only within its training distribution. Choose the domain randomization so that the policy
# outperforms the MPC with noise and delay. You can use any task setting, and a pair is a range to sample from. Try
# `sensor_noise` and `action_delay`, which is a multiple of 0.02 s. How much return does the policy lose in the nominal
# suite? Is the comparison fair if the MPC is not retuned for the same conditions with `cg.tune`?

# %%
MINE = {"friction": (0.3, 1.0)}

my_run_directory = cg.train("yaw", settings=MINE, recipe={"frames": FRAMES})
agents = {"nominal_policy": nominal_run_directory, "mine": my_run_directory, "mpc": "mpc"}
noise_delay_returns = compare_agents(agents).loc["noise_delay"]
passed = noise_delay_returns["mine"] > noise_delay_returns["mpc"]
print("Passed" if passed else "Failed")
print(f"Mean return {noise_delay_returns['mine']:.1f}, against {noise_delay_returns['mpc']:.1f} for the MPC")
