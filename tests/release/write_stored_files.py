"""Write the files in `v1/`. They stand for users' files, so run this against release 0.1.0 (e8f52ac) only.

    python tests/release/write_stored_files.py
    python tests/release/test_stored_files.py    # records the expected values

The files are as the release wrote them, with two exceptions. Figures, HTML reports, TensorBoard logs, and the
FMUs' binaries and copy of pythonfmu3 are omitted for size. The agent paths in `benchmark.json` are made
relative to `v1/`. `suite.toml` and `own_controller.py` are inputs, which a user writes.
"""

import contextlib
import os
import shutil
import subprocess
import sysconfig
import tempfile
import zipfile
from pathlib import Path

import chassis_gym as cg
import numpy as np
import pandas as pd

OUTPUT_DIRECTORY = Path(__file__).with_name("v1")
SUITE = """description = "A wet road that turns to ice"
friction_drop = [0.1, 0.3]

[parking]
bay = ["parallel", "angled"]

[yaw]
friction = 0.6
speed = "80km/h"

[rollover]
maneuver = "fishhook"
"""
VEHICLE = """base = "van"
tire = "tire.tir"
front_cornering_stiffness = "1700 N/deg"
steering_ratio = 17.0

[[payload]]
mass = 75
height = 1.2
"""
RECIPE = {"frames": 1024, "interval": 512, "n_envs": 8, "batch_size": 128, "eval_episodes": 2}
AGENTS = ["passive", "rule", "lqr", "mpc", "ppo", "tuned=lqr.toml", "run=run_ppo"]
AGENTS += ["own_controller.py:YawDamper"]


def run_command(arguments):
    subprocess.run([Path(sysconfig.get_path("scripts")) / "chassis-gym", *arguments.split()], check=True)


def write_tire_and_vehicle():
    tire = cg.load_vehicle("van").tire.front
    random, row_count = np.random.default_rng(0), 1000
    inputs = {
        "fz (N)": random.choice([2000, 4000, 7000], row_count),
        "slip_ratio": random.uniform(-0.3, 0.3, row_count),
        "slip_angle (rad)": random.uniform(-0.25, 0.25, row_count),
        "camber (rad)": random.choice([0, 0.05], row_count),
    }
    fx, fy = tire.forces(*inputs.values())
    pd.DataFrame(inputs | {"fx (N)": fx, "fy (N)": fy}).to_csv("rig.csv", index=False)
    run_command("identify rig.csv --tire --out tire.tir")
    Path("source.toml").write_text(VEHICLE, "utf-8")
    cg.load_vehicle("source.toml").save("vehicle.toml")


def write_training_runs():
    def interrupt_at_checkpoint(runs):
        if runs[0].progress:
            raise KeyboardInterrupt

    for name, task, algorithm, settings, recipe in [
        ("run_ppo", "rollover", "ppo", {"vehicle": "vehicle.toml", "friction": (0.8, 1.0)}, {}),
        ("run_sac", "yaw", "sac", {}, {"learning_starts": 128, "buffer_size": 2048}),
    ]:
        recipe = RECIPE | {"net_arch": [8, 8]} | recipe
        with contextlib.suppress(KeyboardInterrupt):
            options = {"out": name, "seed": 3, "on_progress": interrupt_at_checkpoint}
            cg.train(task, algorithm, settings=settings, recipe=recipe, **options)


def write_benchmarks():
    def interrupt_in_second_task(_completed_count, _total_count, label):
        if label == "yaw, suite":
            raise KeyboardInterrupt

    arguments = ["parking", "yaw", "rollover"], AGENTS
    options = {"suites": ["nominal", "suite.toml"], "episodes": 2, "settings": {"vehicle": "vehicle.toml"}}
    cg.benchmark(*arguments, **options, jobs=1, out="benchmark")
    with contextlib.suppress(KeyboardInterrupt):
        options |= {"out": "interrupted_benchmark", "on_progress": interrupt_in_second_task}
        cg.benchmark(*arguments, **options, jobs=1)
    for path in Path().glob("*/benchmark.json"):
        path.write_text(path.read_text("utf-8").replace(f"{Path.cwd()}{os.sep}", ""), "utf-8")


def write_fmus():
    for name, vehicle, model, options in [
        ("fourteen_dof", "vehicle.toml", "fourteen_dof", {}),
        ("electric", "ev", "eight_dof", {"tire": "dugoff", "step": 0.002}),
    ]:
        exported = cg.export_fmu(vehicle, model, out=f"export/{name}.fmu", speed=18, **options)
        with zipfile.ZipFile(exported) as source, zipfile.ZipFile(f"{name}.fmu", "w") as target:
            for entry in source.namelist():
                if not entry.startswith(("binaries/", "sources/", "resources/pythonfmu3/")):
                    target.writestr(entry, source.read(entry), zipfile.ZIP_DEFLATED)


def write_files():
    Path("export").mkdir()
    shutil.copy(OUTPUT_DIRECTORY / "own_controller.py", ".")
    Path("suite.toml").write_text(SUITE, "utf-8")
    write_tire_and_vehicle()
    run_command("tune yaw --agent lqr --generations 2 --episodes 4 --jobs 1 --out export/tune")
    shutil.copy("export/tune/lqr.toml", ".")
    run_command("simulate step --vehicle vehicle.toml --steer 2deg --duration 2s --out export/simulate")
    shutil.copy("export/simulate/run.csv", "signals.csv")
    write_training_runs()
    write_benchmarks()
    write_fmus()
    excluded = ["export", "rig.csv", "source.toml", "*.png", "*.html", "tensorboard", "__pycache__"]
    shutil.rmtree(OUTPUT_DIRECTORY)
    shutil.copytree(".", OUTPUT_DIRECTORY, ignore=shutil.ignore_patterns(*excluded))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        write_files()
