"""The two outputs of `play`: a window and a video file."""

import tempfile
from pathlib import Path
from typing import Any

from ..common.errors import InputError
from ..common.files import write_atomic
from ..envs.rendering.window import Window
from .player import EpisodePlayer, generate_frames

MAX_GIF_FRAMES = 1000  # a GIF is assembled in memory
_VIDEO_FRAME_RATE = 25  # Hz; rounded to a whole number of steps per frame
_FINAL_FRAME_DURATION = 1.0  # s, so that the outcome can be read


def show_in_window(players: list[EpisodePlayer]) -> None:
    """Show the episodes in real time until the window is closed. The R key restarts them."""
    import pygame

    window = Window(1 / players[0].env.config.step)
    frames, frame = generate_frames(players, 1), players[0].render()
    try:
        while not window.is_dismissed:
            frame = next(frames, frame)  # the final frame stays visible
            window.show(frame)
            if not window.is_dismissed and pygame.key.get_pressed()[pygame.K_r]:
                for player in players:
                    player.reset()
                frames = generate_frames(players, 1)
    finally:
        window.close()


def write_video(players: list[EpisodePlayer], path: Path) -> None:
    """Write the episodes to a .gif or .mp4 file, which appears only once it is complete."""
    import imageio.v2 as imageio

    step_time, suffix = players[0].env.config.step, path.suffix.lower()
    is_gif = suffix == ".gif"
    steps_per_frame = max(round(1 / (_VIDEO_FRAME_RATE * step_time)), 1)
    frame_duration = steps_per_frame * step_time
    options: Any = {"duration": 1000 * frame_duration, "loop": 0} if is_gif else {"fps": 1 / frame_duration}
    with tempfile.TemporaryDirectory() as directory:
        temporary_path = Path(directory) / f"video{suffix}"
        writer: Any = imageio.get_writer(temporary_path, mode="I", **options)
        with writer:
            frame = None
            for index, frame in enumerate(generate_frames(players, steps_per_frame)):
                if is_gif and index > MAX_GIF_FRAMES:
                    raise InputError(
                        f"{path} would exceed a GIF's limit of {MAX_GIF_FRAMES:,} frames. "
                        "Write an .mp4 instead."
                    )
                writer.append_data(frame)
            for _ in range(round(_FINAL_FRAME_DURATION / frame_duration)):
                writer.append_data(frame)
        write_atomic(path, temporary_path.read_bytes())
