"""The manual's tables, references, links and code, and the examples."""

import re
import runpy
import shlex
import sys
import typing
from pathlib import Path

import chassis_gym as cg
import gymnasium as gym
import pytest
import typer
from chassis_gym.cli import app
from chassis_gym.dynamics.models.car import Car
from chassis_gym.envs.task import Task
from helpers import PARKING, ROLLOVER, YAW

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
COMMANDS = [
    line
    for page in PAGES
    for line in re.findall(r"^    chassis-gym ([^#\n]+)", page.read_text("utf-8"), re.MULTILINE)
]
parametrize_pages = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def list_code_blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def read_observation_table(page_name, arguments):
    """Return the scale of each (index, channel) in the table with these marker arguments."""
    page = (ROOT / "docs" / page_name).read_text("utf-8")
    table = page.partition(f"<!-- table: observations {arguments} -->")[2].partition("<!-- end -->")[0]
    rows = re.findall(r"^\| (\d+) \| `(\w+)` \| ([\d.]+) \|", table, re.MULTILINE)
    return {int(index): (name, float(scale)) for index, name, scale in rows}


@pytest.fixture(autouse=True)
def use_temporary_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@parametrize_pages
def test_generated_tables_are_current(page):
    text = page.read_text("utf-8")
    assert runpy.run_path(ROOT / "docs" / "tables.py")["insert_tables"](text) == text, "run docs/tables.py"


@pytest.mark.parametrize(
    ("env_id", "settings", "tables"),
    [
        (PARKING, {}, [("parking.md", "parking")]),
        (YAW, {}, [("stability.md", "yaw")]),
        (ROLLOVER, {}, [("stability.md", "yaw"), ("stability.md", "rollover yaw")]),
        (YAW, {"vehicle": "ev"}, [("stability.md", "yaw"), ("electric.md", "yaw vehicle=ev")]),
    ],
)
def test_observation_tables_match_a_live_environment(env_id, settings, tables):
    documented = {index: row for table in tables for index, row in read_observation_table(*table).items()}
    env = gym.make(env_id, **settings).unwrapped
    assert len(env.reset(seed=0)[0]) == len(documented)
    assert documented == dict(enumerate(zip(env.observation_names, env.config.scales, strict=True)))


def test_generated_references_are_current_and_complete():
    reference = runpy.run_path(str(ROOT / "docs" / "reference.py"))  # torch needs a str `__file__`
    for file_name, render_page in reference["PAGES"].items():
        assert (ROOT / "docs" / file_name).read_text("utf-8") == render_page(), "run docs/reference.py"
    assert sorted(" ".join(reference["API_SECTIONS"].values()).split()) == sorted(cg.__all__)


@pytest.mark.parametrize("base_class", [Task, Car])
def test_hook_reference_covers_every_class_attribute_and_method(base_class):
    page = (ROOT / "docs" / "hooks.md").read_text("utf-8")
    annotations = base_class.__annotations__
    attributes = [name for name in annotations if typing.get_origin(annotations[name]) is typing.ClassVar]
    methods = [name for name in vars(base_class) if callable(getattr(base_class, name)) and name[0] != "_"]
    assert attributes
    assert [name for name in attributes if f"`{name}`" not in page] == []
    assert [
        name for name in methods if name not in attributes and f"{base_class.__name__}.{name}(" not in page
    ] == []


@parametrize_pages
def test_links_resolve(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / (file or page.name)
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if list_code_blocks(page, "python")], ids=lambda page: page.name
)
def test_python_blocks_run(page):
    for code in list_code_blocks(page, "python"):
        exec(compile(code, page.name, "exec"), {"__name__": "__main__"})


@pytest.mark.parametrize("line", COMMANDS)
def test_commands_parse_and_fast_ones_run(line, command):
    name, *arguments = shlex.split(line)
    typer.main.get_command(app).commands[name].make_context(name, arguments)
    is_fast = name == "simulate" or (name == "handling" and "--agent" not in line)
    if is_fast and ".csv" not in line:
        assert command(line)[0] == 0


def test_vehicle_files_load():
    for text in list_code_blocks(ROOT / "docs" / "vehicles.md", "toml"):
        Path("mine.toml").write_text(text, "utf-8")
        assert cg.load_vehicle("mine.toml").mass > 1000


def test_citation_has_the_package_version():
    assert f"\nversion: {cg.__version__}\n" in (ROOT / "CITATION.cff").read_text("utf-8")


def test_example_controller_halves_the_failure_rate_in_the_example_suite():
    Path("wet.toml").write_text(*list_code_blocks(ROOT / "docs" / "benchmark.md", "toml"))
    agents = ["passive", f"{ROOT / 'examples' / 'own_controller.py'}:YawDamper"]
    passive_rate, controller_rate = cg.benchmark(agents=agents, suites="wet.toml", jobs=1).summary.is_failure
    assert controller_rate < passive_rate / 2


@pytest.mark.filterwarnings("ignore:rich is experimental")  # from SB3's progress bar
def test_sb3_example_runs(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["train_sb3.py", "1000"])
    runpy.run_path(str(ROOT / "examples" / "train_sb3.py"))
    assert re.search(r"PPO: \d+\.\d\nLQR: 2\d\d", capsys.readouterr().out)
