"""Rendering of a batch, with one scene per environment."""

from ...common.user_code import load_entry_point
from ..engine import Engine
from .canvas import Frame
from .scene import Scene
from .window import Window, tile_frames

_MAX_WINDOW_TILES = 4


class Renderer:
    """Creates each environment's scene at its first frame, and owns the window of human mode."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.scene_type = load_entry_point(engine.config.task.scene)
        self.scenes: dict[int, Scene] = {}  # by environment index
        self.window = Window(1 / engine.config.step)

    def render_frame(self, index: int) -> Frame:
        """Return the current frame of environment `index`."""
        if index not in self.scenes:
            self.scenes[index] = self.scene_type(self.engine.config)
        return self.scenes[index].render(*self.engine.get_episode_views(index))

    def show_frames(self) -> None:
        """Show the first environments of the batch in the window."""
        tile_count = min(self.engine.env_count, _MAX_WINDOW_TILES)
        self.window.show(tile_frames([self.render_frame(i) for i in range(tile_count)]))
