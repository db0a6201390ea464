"""Maneuver options, and the quantity strings in which they are given."""

import numpy as np
import pytest
from chassis_gym.analysis.maneuvers.options import resolve_options


def test_magnitude_option_replaces_default_magnitude():
    options = resolve_options("step", {"handwheel": "90deg", "speed": "72km/h", "duration": None})
    assert options == pytest.approx({"speed": 20, "side": "left", "duration": 5, "handwheel": np.pi / 2})
