"""Manual control with the keyboard, for `play`."""

import importlib
from typing import Any

from ..common.signals import WHEELS
from ..dynamics.compiled import FloatArray
from ..envs.config import Config
from .base import Actions, Agent

KEYBOARD_HELP = (
    "Arrows steer and drive. Space brakes; A and D brake one side, except in parking. "
    "R restarts, and Esc quits."
)


class KeyboardAgent(Agent):
    """An agent that maps the pressed keys to actions."""

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        importlib.import_module("..envs.rendering", __package__)  # suppresses pygame's import banner

    def compute_actions(self, observations: FloatArray, actions: Actions, episode_start: Any) -> None:
        import pygame

        pressed = pygame.key.get_pressed()
        steer = pressed[pygame.K_LEFT] - pressed[pygame.K_RIGHT]
        drive = pressed[pygame.K_UP] - pressed[pygame.K_DOWN]
        brake = pressed[pygame.K_SPACE]
        left_brake = 0.5 * (brake or pressed[pygame.K_a])
        right_brake = 0.5 * (brake or pressed[pygame.K_d])
        commands = {"steer_correction": steer, "drive": drive, "brake": brake}
        commands |= {"brake_fl": left_brake, "brake_rl": left_brake}
        commands |= {"brake_fr": right_brake, "brake_rr": right_brake}
        commands |= {f"drive_{wheel}": drive for wheel in WHEELS}
        if "steer" in self.action_names:
            # With no key pressed, hold the steering position if it is observed.
            is_held = not steer and "steer" in self.observation_names
            commands["steer"] = observations[0, self.observation_names.index("steer")] if is_held else steer
        actions[...] = [commands.get(name, 0.0) for name in self.action_names]
