"""Real-time display of frames in a window."""

import math
from collections.abc import Sequence

import numpy as np
import pygame

from .canvas import Frame

_TILE_GAP = 16  # pixels; video codecs require frame sizes that are multiples of 16


def tile_frames(frames: Sequence[Frame]) -> Frame:
    """Return `frames` as one image: in a row for up to two frames, otherwise in a grid."""
    height, width, _ = frames[0].shape
    column_count = math.ceil(math.sqrt(len(frames)))
    row_count = math.ceil(len(frames) / column_count)
    shape = (row_count * (height + _TILE_GAP) - _TILE_GAP, column_count * (width + _TILE_GAP) - _TILE_GAP, 3)
    image = np.full(shape, 255, np.uint8)
    for k, frame in enumerate(frames):
        top, left = k // column_count * (height + _TILE_GAP), k % column_count * (width + _TILE_GAP)
        image[top : top + height, left : left + width] = frame
    return image


class Window:
    """A window that opens at the first frame. Without a display, SDL renders off screen."""

    def __init__(self, frames_per_second: float) -> None:
        self.frames_per_second, self.is_dismissed = frames_per_second, False
        self._window: pygame.Window | None = None
        self._clock = pygame.time.Clock()

    def __reduce__(self) -> tuple[type, tuple[float]]:
        return Window, (self.frames_per_second,)  # a copy opens a separate window

    @staticmethod
    def has_display() -> bool:
        """Return whether SDL has a video driver that can show a window."""
        pygame.display.init()
        return pygame.display.get_driver() not in ("offscreen", "dummy")

    def show(self, frame: Frame) -> None:
        """Show `frame` and wait for the frame period. Do nothing after the user has closed the window."""
        if self.is_dismissed:
            return
        size = (frame.shape[1], frame.shape[0])
        if self._window is None:
            pygame.display.init()
            self._window = pygame.Window("chassis-gym", size)
        self._window.get_surface().blit(pygame.image.frombuffer(frame.data, size, "RGB"))
        self._window.flip()
        self._clock.tick(self.frames_per_second)
        is_closing = any(event.type in (pygame.QUIT, pygame.WINDOWCLOSE) for event in pygame.event.get())
        if is_closing or pygame.key.get_pressed()[pygame.K_ESCAPE]:
            self.is_dismissed = True
            self.close()

    def close(self) -> None:
        if self._window is not None:
            self._window.destroy()
            self._window = None
