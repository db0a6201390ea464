"""Each lab runs as a notebook. Its exercise check fails as distributed and passes with the solution."""

import re
from pathlib import Path

import jupytext
import matplotlib.pyplot as plt
import pytest

EXAMPLES_DIRECTORY = Path(__file__).parents[1] / "examples"
SOLUTIONS = {
    "lab1_parking": {"lookahead": 0.46, "cruise_speed": 1.8},
    "lab2_single_track": {"front_cornering_stiffness": 170e3, "rear_cornering_stiffness": 170e3},
    "lab3_yaw_control": {"vy": 1.0, "yaw_rate_error": 0.05, "moment": 2000.0},
    "lab4_rollover": {"safe_ltr": 0.85, "roof_load": 0.24},
    "lab5_learning": None,  # a solution would require the full training budget
}
REDUCED_BUDGETS = {"FRAMES = 2_000_000": "FRAMES = 30_000", "EPISODES = 100": "EPISODES = 4"}


def reduce_budgets(source):
    for original, replacement in REDUCED_BUDGETS.items():
        source = source.replace(original, replacement)
    return source


@pytest.mark.filterwarnings("ignore:FigureCanvasAgg is non-interactive")
@pytest.mark.parametrize(("lab_name", "solution"), SOLUTIONS.items(), ids=list(SOLUTIONS))
def test_lab_runs_and_check_passes_only_with_solution(lab_name, solution, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    cells = jupytext.read(EXAMPLES_DIRECTORY / f"{lab_name}.py").cells
    assert any("$$" in cell.source for cell in cells if cell.cell_type == "markdown")
    code_cells = [cell.source for cell in cells if cell.cell_type == "code"]
    namespace = {}
    for source in code_cells:
        exec(reduce_budgets(source), namespace)
    assert plt.get_fignums()
    assert not namespace["passed"]
    if solution is not None:
        exec(re.sub(r"MINE = .*", f"MINE = {solution}", code_cells[-1]), namespace)
        assert namespace["passed"]
    plt.close("all")
