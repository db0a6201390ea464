"""Train PPO on yaw stability in plain Stable-Baselines3, and compare it with the LQR.

python examples/train_sb3.py [FRAMES]
"""

import sys

import chassis_gym as cg
from stable_baselines3 import PPO
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecMonitor
from torch import nn

ENV_ID = "chassis_gym/YawStability-v0"
frames = int(float(sys.argv[1])) if len(sys.argv) > 1 else 3_000_000

# The gradient updates dominate the run time, so use many environments, large batches and few epochs.
model = PPO(
    "MlpPolicy",
    VecMonitor(cg.make_sb3_env(ENV_ID, n_envs=256)),
    n_steps=32,
    batch_size=1024,
    n_epochs=4,
    gamma=0.97,
    gae_lambda=0.9,
    learning_rate=lambda remaining: 1e-3 * remaining,
    policy_kwargs={"activation_fn": nn.ReLU, "log_std_init": -1.0},
    seed=0,
    device="cpu",
)
model.learn(frames, progress_bar=True)

test_env = VecMonitor(cg.make_sb3_env(ENV_ID, n_envs=200))
for name, agent in [("PPO", model), ("LQR", cg.make_agent("lqr", test_env))]:
    test_env.seed(1_000_000)  # the same scenarios for both, and none from training
    print(f"{name}: {evaluate_policy(agent, test_env, n_eval_episodes=200)[0]:.1f}")
