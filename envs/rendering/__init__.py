"""Episode rendering. These modules import pygame, so an environment imports them only at its first frame."""

import os

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
