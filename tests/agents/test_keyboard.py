"""The mapping from pressed keys to actions."""

from collections import defaultdict

import numpy as np
import pygame
import pytest
from chassis_gym.agents.keyboard import KeyboardAgent
from chassis_gym.envs.single import ChassisEnv
from chassis_gym.envs.tasks.parking import Parking
from chassis_gym.envs.tasks.yaw import YawStability


class CustomActions(YawStability):
    """It has a `steer` action without a `steer` channel, and an action that no key commands."""

    actions = {"steer": {"steer": (0,), "rear_brakes": (4, 5)}}  # noqa: RUF012
    defaults = {"actuators": "steer"}  # noqa: RUF012


@pytest.mark.parametrize(
    ("task", "keys", "expected"),
    [
        (
            YawStability,
            [pygame.K_LEFT, pygame.K_a],
            {"steer_correction": 1, "brake_fl": 0.5, "brake_rl": 0.5},
        ),
        (Parking, [pygame.K_RIGHT, pygame.K_SPACE], {"steer": -1, "brake": 1}),
        (Parking, [pygame.K_DOWN], {"steer": 0.25, "drive": -1}),  # the steering holds its observed position
        (CustomActions, [], {}),
    ],
)
def test_pressed_keys_give_expected_actions(monkeypatch, task, keys, expected):
    monkeypatch.setattr(pygame.key, "get_pressed", lambda: defaultdict(bool, dict.fromkeys(keys, True)))
    agent = KeyboardAgent(ChassisEnv(task).config)
    action, _ = agent.predict(np.full(len(agent.observation_names), 0.25))
    assert {name: value for name, value in zip(agent.action_names, action, strict=True) if value} == expected
