"""The wheel, and the import structure of the package."""

import ast
import graphlib
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import chassis_gym as cg
import pytest
from helpers import MODELS, TASK_NAMES

ROOT = Path(__file__).parents[1]
LAYERS = ["common", "dynamics", "envs", "agents", "evaluation", "analysis", "cli"]


def list_shipped_files():
    files = [file for directory in [*LAYERS, "configs"] for file in (ROOT / directory).rglob("*")]
    files = [file for file in files if file.is_file() and "__pycache__" not in file.parts]
    return {file.relative_to(ROOT).as_posix() for file in files} | {"__init__.py", "py.typed"}


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    directory = tmp_path_factory.mktemp("wheel")
    source = shutil.copytree(
        ROOT, directory / "source", ignore=shutil.ignore_patterns(".*", "__pycache__", "build")
    )
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", directory, source]
    subprocess.run(build, check=True, capture_output=True, cwd=directory)
    return zipfile.ZipFile(next(directory.glob("*.whl")))


def test_wheel_contains_exactly_the_package_files(wheel):
    names = {name.removeprefix("chassis_gym/") for name in wheel.namelist() if ".dist-info/" not in name}
    assert names == list_shipped_files()


def test_wheel_runs_the_benchmark_outside_the_checkout_without_torch(wheel, tmp_path):
    wheel.extractall(tmp_path)
    (tmp_path / "torch.py").write_text("raise ImportError('torch is not installed')")
    code = """
import pathlib
import chassis_gym.cli
assert pathlib.Path.cwd() in pathlib.Path(chassis_gym.__file__).parents
chassis_gym.cli.main()
"""
    command = [sys.executable, "-c", code, "benchmark", "--task", "yaw", "--episodes", "2"]
    process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    assert "lqr" in process.stdout


def list_imports(file):
    """Return the absolute name of everything that `file` imports, in functions and for type checking too."""
    package = ["chassis_gym", *file.relative_to(ROOT).parts[:-1]]
    names = []
    for node in ast.walk(ast.parse(file.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            parts = [*(package[: len(package) - node.level + 1] if node.level else []), node.module]
            names += [".".join(filter(None, [*parts, alias.name])) for alias in node.names]
    return names


SOURCE_FILES = {
    ".".join(["chassis_gym", *file.relative_to(ROOT).with_suffix("").parts]).removesuffix(".__init__"): file
    for layer in LAYERS
    for file in (ROOT / layer).rglob("*.py")
}


@pytest.fixture(scope="module")
def import_graph():
    """For each module, the modules of this package that it imports."""
    return {
        module: {
            target
            for name in list_imports(file)
            if (target := name if name in SOURCE_FILES else name.rpartition(".")[0]) in SOURCE_FILES
        }
        - {module}
        for module, file in SOURCE_FILES.items()
    }


def test_no_module_imports_a_higher_layer(import_graph):
    for module, targets in import_graph.items():
        level = LAYERS.index(module.split(".")[1])
        assert [target for target in targets if LAYERS.index(target.split(".")[1]) > level] == [], module


def test_import_graph_has_no_cycle(import_graph):
    assert "chassis_gym.envs.task" in import_graph["chassis_gym.envs.config"]
    graphlib.TopologicalSorter(import_graph).prepare()  # raises CycleError


@pytest.mark.parametrize(
    ("library", "allowed"),
    [("numba", "dynamics.compiled"), ("llvmlite", "dynamics.compiled"), ("gymnasium", "envs|agents")],
)
def test_library_is_imported_only_where_it_belongs(library, allowed):
    importers = [
        module
        for module, file in SOURCE_FILES.items()
        if any(name.partition(".")[0] == library for name in list_imports(file))
    ]
    assert importers
    assert [module for module in importers if not re.match(rf"chassis_gym\.({allowed})", module)] == []


def test_no_code_compares_with_or_is_keyed_by_a_task_or_model_name():
    # "yaw" is also a signal, so it cannot be checked.
    names = {*TASK_NAMES, *MODELS} - {"yaw"}
    for module, file in SOURCE_FILES.items():
        for node in ast.walk(ast.parse(file.read_text("utf-8"))):
            is_model_registry = isinstance(node, ast.Dict) and module == "chassis_gym.dynamics.models"
            if isinstance(node, ast.Compare | ast.Dict) and not is_model_registry:
                operands = node.keys if isinstance(node, ast.Dict) else [node.left, *node.comparators]
                items = [item for operand in operands for item in getattr(operand, "elts", [operand])]
                constants = {item.value for item in items if isinstance(item, ast.Constant)}
                assert not constants & names, f"{file}:{node.lineno}"


def test_import_does_not_load_numba_or_pandas():
    code = "import sys, chassis_gym; assert not {'numba', 'pandas'} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_public_names_match_the_lazy_imports():
    assert set(cg.__all__) == {*cg._LAZY_IMPORTS, "register_task"}
    assert all(getattr(cg, name).__doc__ for name in cg.__all__)


@pytest.mark.parametrize("example", sorted(ROOT.glob("examples/*.py")), ids=lambda file: file.name)
def test_example_imports_only_public_names(example):
    imported = {name for name in list_imports(example) if name.startswith("chassis_gym")}
    assert imported <= {"chassis_gym"}
    assert set(re.findall(r"\bcg\.(\w+)", example.read_text("utf-8"))) <= set(cg.__all__)
