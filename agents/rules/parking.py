"""Pure pursuit for parking."""

from typing import Annotated

from ...dynamics.compiled import as_array, atan, clip, maximum
from ...envs.tasks.parking import PREVIEW_EDGES, ParkingObservation
from ..path_following import PREVIEW_COUNT, PathFollower
from ..settings import Tuned


class PurePursuit(PathFollower):
    """Steers the rear axle along the arc that intersects the path at the lookahead distance."""

    lookahead: Annotated[float, Tuned(0.2, 1.2, "Lookahead distance, wheelbases")]

    def compute_steer_angle(self, observation: ParkingObservation) -> float:
        lookahead, curvatures = maximum(self.lookahead, 0.01), as_array(observation)
        # The lookahead point's lateral offset, in wheelbases: tracking errors plus integrated curvature.
        offset = -observation.lateral_error / self.wheelbase - lookahead * observation.drift
        for k in range(PREVIEW_COUNT):
            start = clip(PREVIEW_EDGES[k], 0.0, lookahead)
            end = lookahead if k == PREVIEW_COUNT - 1 else clip(PREVIEW_EDGES[k + 1], 0.0, lookahead)
            offset += curvatures[k] * (end - start) * (lookahead - 0.5 * (start + end))
        return atan(2.0 * offset / lookahead**2)
