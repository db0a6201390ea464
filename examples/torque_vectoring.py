"""Brake-only ESC compared with torque vectoring, on the electric car and the 14-DOF model.

    python examples/torque_vectoring.py [OUTPUT_DIRECTORY]

Both use the same controller, without steering correction. ESC generates the yaw moment with the brakes.
Torque vectoring drives one side and regenerates on the other, and brakes only when the motors saturate.
"""

import sys
from datetime import datetime
from pathlib import Path

import chassis_gym as cg
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

SETUPS = {
    "passive": {"agent": "passive"},
    "LQR, brakes": {"agent": "lqr", "actuators": "brake"},
    "LQR, brakes and motors": {"agent": "lqr", "actuators": ["drive", "brake"]},
    "MPC, brakes": {"agent": "mpc", "actuators": "brake"},
    "MPC, brakes and motors": {"agent": "mpc", "actuators": ["drive", "brake"]},
}
CHANNELS = {
    "yaw_rate": ("Yaw rate, deg/s", np.degrees(1)),
    "sideslip": ("Sideslip, deg", np.degrees(1)),
    "vx": ("Speed, km/h", 3.6),
    "energy": ("Battery energy, kJ", 1e-3),
}


def compute_metrics(run):
    kinetic_energy = 0.5 * cg.load_vehicle("ev").mass * (run.vx**2 + run.vy**2)
    total_energy = run.energy.iloc[-1] + kinetic_energy.iloc[0] - kinetic_energy.iloc[-1]
    return {
        "peak sideslip, deg": np.degrees(run.sideslip.abs().max()),
        "lateral displacement, m": run.attrs["measures"]["lateral_displacement"],
        "speed lost, km/h": 3.6 * (run.vx.iloc[0] - np.hypot(run.vx, run.vy).min()),
        "battery energy, kJ": run.energy.iloc[-1] / 1e3,
        "battery plus kinetic energy lost, kJ": total_energy / 1e3,
    }


def compare_setups():
    """Run a sine with dwell at 80 km/h on a wet road with each setup."""
    runs = {
        label: cg.run_maneuver("sine_with_dwell", "ev", "fourteen_dof", amplitude=5, friction=0.6, **setup)
        for label, setup in SETUPS.items()
    }
    return runs, pd.DataFrame({label: compute_metrics(run) for label, run in runs.items()}).T


def plot_runs(runs, title):
    figure = Figure(figsize=(11, 6), layout="constrained")
    for axes, (name, (label, factor)) in zip(figure.subplots(2, 2).flat, CHANNELS.items(), strict=True):
        for run_label, run in runs.items():
            axes.plot(run.time, factor * run[name], label=run_label)
        axes.set(xlabel="Time, s", ylabel=label)
        axes.grid(alpha=0.3)
    figure.axes[0].legend()
    figure.suptitle(title)
    return figure


if __name__ == "__main__":
    default_directory = f"results/torque_vectoring-{datetime.now():%Y%m%d-%H%M%S}"
    output_directory = Path(sys.argv[1] if len(sys.argv) > 1 else default_directory)
    if output_directory.is_file() or any(output_directory.glob("*")):
        sys.exit(f"{output_directory} must be a new or empty directory.")
    output_directory.mkdir(parents=True, exist_ok=True)
    runs, table = compare_setups()
    plot_runs(runs, "Brake-based control and torque vectoring").savefig(output_directory / "figure.png")
    table.to_csv(output_directory / "table.csv", index_label="setup")
    print(f"{table.round(1).to_string()}\nFigure: {output_directory / 'figure.png'}")
