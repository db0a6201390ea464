"""The panels of the learning-curve figure."""

from types import SimpleNamespace
from typing import Any

import pytest
from chassis_gym.evaluation.learning_curve import plot_learning_curve


def make_run(returns) -> Any:
    return SimpleNamespace(
        progress=[
            {"frames": 1000 * k, "return": value, "success": 1.0} for k, value in enumerate(returns, 1)
        ],
        config=SimpleNamespace(seed=0, algorithm="ppo", task="yaw"),
        recipe=SimpleNamespace(eval_episodes=10),
    )


@pytest.mark.parametrize(
    ("returns", "baseline_returns"),
    [([225, 228, 229], {"feedback": 200.0}), ([225, 228, 229], {}), ([100], {})],
)
def test_zoomed_panel_is_omitted_if_it_does_not_magnify(returns, baseline_returns):
    figure = plot_learning_curve([make_run(returns)], baseline_returns)
    assert [axes.get_title() for axes in figure.axes] == ["Return", "Success rate, %"]


def test_zoomed_panel_contains_the_best_return_and_the_baselines():
    figure = plot_learning_curve([make_run([60, 200, 229])], {"lqr": 220.0, "mpc": 231.0})
    _, zoom_axes, _ = figure.axes
    bottom, top = zoom_axes.get_ylim()
    assert 200 < bottom < 220
    assert 231 < top < 240
