"""chassis-gym benchmark --agent lqr --agent examples/own_controller.py:YawDamper"""

import numpy as np


class YawDamper:
    tasks = ("yaw",)

    def __init__(self, env):
        self.error_index = env.observation_names.index("yaw_rate_error")

    def predict(self, observation, state=None, episode_start=None, deterministic=True):
        error = observation[self.error_index]  # if positive, steer right and brake the right front wheel
        return np.array([-2 * error, 0, -error, error, 0, 0]), state
