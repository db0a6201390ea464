"""The examples in the documentation of release 0.1.0 run unchanged, and the names that it shows exist."""

import importlib
import importlib.metadata
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import chassis_gym as cg
import pytest
from typer.core import TyperCommand

DIRECTORY = Path(__file__).parent
RELEASED_NAMES = {
    "chassis_gym": [
        "InputError",
        "LogWarning",
        "ModelRangeWarning",
        "Tire",
        "Vehicle",
        "benchmark",
        "compare_runs",
        "export_fmu",
        "fit_tire",
        "fmvss126",
        "handling",
        "identify",
        "lane_change_speed",
        "lift_speed",
        "linearize",
        "load_tire",
        "load_vehicle",
        "make_agent",
        "make_sb3_env",
        "model_errors",
        "phase_plane",
        "play",
        "read_log",
        "register_model",
        "register_task",
        "run_maneuver",
        "simulate",
        "steady_cornering",
        "train",
        "tune",
        "validate",
    ],
    "chassis_gym.dynamics.compiled": ["Record", "jitable", "quad"],
    "chassis_gym.dynamics.models.car": ["Car"],
    "chassis_gym.dynamics.models.single_track": ["SingleTrack"],
    "chassis_gym.envs.scenario": ["Scenario", "Span"],
    "chassis_gym.envs.task": ["Channel", "Task"],
    "chassis_gym.envs.tasks.yaw": ["YawStability"],
}
# Flags that the documentation shows in its prose only.
PROSE_COMMANDS = [
    "chassis-gym benchmark --suite wet.toml --episodes 5 --set friction=0.5 --config task.toml --out output",
    "chassis-gym benchmark --rerun stored --jobs 2 --scheduler tcp://HOST:8786",
    "chassis-gym benchmark --resume --agent mine=lqr.toml",
    "chassis-gym train yaw --seed 1 --seeds 2 --config task.toml --jobs 2 --scheduler tcp://HOST:8786",
    "chassis-gym tune yaw --jobs 2 --scheduler tcp://HOST:8786",
    "chassis-gym simulate step --vehicle sedan --vehicle van --out output",
    "chassis-gym identify lap.csv --vehicle van --start 1 --end 9 --fit yaw_inertia --model single_track",
    "chassis-gym validate lap.csv --vehicle van --model eight_dof --column ay=-lat:g --column vy=",
]


def read_blocks(language):
    text = (DIRECTORY / "documented_examples.txt").read_text("utf-8")
    return dict(re.findall(rf"^=== {language} (\S+)\n(.*?)(?=^=== |\Z)", text, re.DOTALL | re.MULTILINE))


PYTHON_BLOCKS, TOML_BLOCKS = read_blocks("python"), read_blocks("toml")
COMMANDS = read_blocks("shell")["commands"].splitlines()


@pytest.fixture(autouse=True)
def temporary_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_all_blocks_are_read():
    assert (len(PYTHON_BLOCKS), len(TOML_BLOCKS), len(COMMANDS)) == (20, 4, 24)


@pytest.mark.parametrize("name", PYTHON_BLOCKS)
def test_python_block_runs(name):
    code = PYTHON_BLOCKS[name]
    if "cg.register_" in code:  # no public function undoes a registration, so isolate it in a subprocess
        Path("example.py").write_text(code, "utf-8")
        process = subprocess.run(
            [sys.executable, "-W", "error", "example.py"], capture_output=True, text=True
        )
        assert process.returncode == 0, process.stderr
    else:
        exec(compile(code, name, "exec"), {"__name__": "__main__"})


@pytest.mark.parametrize(
    ("name", "expected_mass"), [("vehicles-1", 1975), ("vehicles-2", 1400), ("vehicles-3", 1478.8)]
)
def test_vehicle_block_loads(name, expected_mass):
    Path("mine.toml").write_text(TOML_BLOCKS[name], "utf-8")
    assert cg.load_vehicle("mine.toml").mass == pytest.approx(expected_mass)


def test_own_controller_reduces_failures_in_documented_suite():
    Path("wet.toml").write_text(TOML_BLOCKS["benchmark-1"], "utf-8")
    shutil.copy(DIRECTORY / "v1" / "own_controller.py", ".")
    summary = cg.benchmark(
        agents=["passive", "own_controller.py:YawDamper"], suites="wet.toml", jobs=1
    ).summary
    failure_rates = summary.set_index("agent").is_failure
    assert failure_rates["YawDamper"] < failure_rates["passive"] / 2


@pytest.fixture
def parse_command(monkeypatch):
    """Return a function that gives a line's exit code and selected subcommands, without running them."""
    (entry_point,) = importlib.metadata.entry_points(group="console_scripts", name="chassis-gym")

    def parse(line):
        subcommands = []
        monkeypatch.setattr(TyperCommand, "invoke", lambda self, _context: subcommands.append(self.name))
        monkeypatch.setattr(sys, "argv", shlex.split(line))
        with pytest.raises(SystemExit) as exit_info:
            entry_point.load()()
        return exit_info.value.code, subcommands

    return parse


@pytest.mark.parametrize("line", COMMANDS + PROSE_COMMANDS)
def test_command_parses(line, parse_command):
    assert parse_command(line) == (0, [line.split()[1]])


@pytest.mark.parametrize("arguments", ["--unknown-flag", "--episodes many", "extra_argument"])
def test_invalid_command_does_not_parse(arguments, parse_command):
    assert parse_command(f"chassis-gym benchmark {arguments}") == (2, [])


@pytest.mark.parametrize("module_name", RELEASED_NAMES)
def test_released_names_exist(module_name):
    module = importlib.import_module(module_name)
    assert [name for name in RELEASED_NAMES[module_name] if not hasattr(module, name)] == []


def test_released_names_are_exported():
    assert set(RELEASED_NAMES["chassis_gym"]) <= set(cg.__all__)
