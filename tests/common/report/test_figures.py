"""Figure colors and rendering."""

import base64

from chassis_gym.common.report.figures import COLORS, GRAY, Plot, assign_colors, render_plots


def test_passive_is_gray_unless_it_is_the_only_label():
    assert assign_colors(["passive", "lqr", "mpc"]) == {"passive": GRAY, "lqr": COLORS[0], "mpc": COLORS[1]}
    assert assign_colors(["passive"]) == {"passive": COLORS[0]}


def test_svg_is_reproducible_and_title_is_not_parsed_as_math():
    plot = Plot(r"$\invalid{$", "Time, s", lambda axes: axes.plot([0, 1]))
    first, second = render_plots([plot, plot])
    assert first == second
    assert first.description == plot.title
    assert b"<svg" in base64.b64decode(first.svg)
