import chassis_gym as cg
import pytest

AGENT_SOURCE = """
import numpy as np

class UserAgent:
    def __init__(self, env):
        self.shape = env.action_space.shape

    def predict(self, observation, state=None, episode_start=None, deterministic=True):
        return {action_expression}, state
"""


@pytest.fixture
def run_benchmark(tmp_path, monkeypatch):
    """Return `cg.benchmark` with small defaults, in a temporary working directory."""
    monkeypatch.chdir(tmp_path)

    def run_small_benchmark(tasks="yaw", agents=("passive", "lqr"), **options):
        return cg.benchmark(tasks, agents, **{"suites": "nominal", "episodes": 6, "jobs": 1} | options)

    return run_small_benchmark


@pytest.fixture
def write_agent(tmp_path):
    """Return a function that writes an agent class under `tmp_path` and returns its entry point."""

    def write_agent_file(relative_path, action_expression):
        path = tmp_path / relative_path
        path.parent.mkdir(exist_ok=True)
        path.write_text(AGENT_SOURCE.format(action_expression=action_expression))
        return f"{path}:UserAgent"

    return write_agent_file
