"""Liu, Wang, Zheng and Wang (2015): the error of each simplification of the 8-DOF model in a J-turn.

    python examples/simplification_study.py [OUTPUT_DIRECTORY]

It writes the paper's four comparison figures, one for a further simplification, and a table of deviations.
"""

import sys
from datetime import datetime
from pathlib import Path

import chassis_gym as cg
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

FORMS = {
    "small_roll": "Simp_1: small roll, and no product of inertia",
    "no_roll_coupling": "Simp_2: no roll rate or acceleration in the other equations",
    "no_unsprung_moment": "Simp_3: no moment of the unsprung masses",
    "simplest": "Equation 14: Simp_1, Simp_2 and Simp_3 combined",
    "no_roll_gravity": "Beyond equation 14: the gravity term of the roll equation is also omitted",
}
CHANNELS = {
    "ay": ("Lateral acceleration, m/s²", 1),
    "sideslip": ("Sideslip, deg", np.degrees(1)),
    "yaw_rate": ("Yaw rate, deg/s", np.degrees(1)),
    "roll": ("Roll, deg", np.degrees(1)),
}


def simulate_j_turn(form):
    """The paper's steering input is unavailable. This input reproduces its 0.6 g, steady from 2 to 4 s."""
    vehicle = cg.load_vehicle("sedan").replace(ackermann=0)
    steer = pd.Series(np.radians([0, 3.6, 3.6, 0]), index=[1.0, 1.2, 4.0, 4.2])
    return cg.simulate(vehicle, "eight_dof", form=form, speed=20, duration=6, friction=0.8, steer=steer)


def compute_deviations(run, reference):
    """Return the largest, the steady-state and the transient deviation from `reference`, in percent.

    The transient deviation is that of the first second, after dividing out the steady-state gain.
    """
    run, reference = (signals.set_index("time")[list(CHANNELS)] for signals in (run, reference))
    peak, gain = reference.abs().max(), run.loc[3.5:4.0].mean() / reference.loc[3.5:4.0].mean()
    transient = (run / gain - reference).loc[1.0:2.0]
    table = {
        "largest": (run - reference).abs().max() / peak,
        "steady": gain - 1,
        "transient": transient.abs().max() / peak,
    }
    return 100 * pd.DataFrame(table).T


def run_study():
    runs = {form: simulate_j_turn(form) for form in ["full", *FORMS]}
    deviations = {form: compute_deviations(runs[form], runs["full"]) for form in FORMS}
    return runs, pd.concat(deviations, names=["form", "deviation"])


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
    default_directory = f"results/simplification-{datetime.now():%Y%m%d-%H%M%S}"
    output_directory = Path(sys.argv[1] if len(sys.argv) > 1 else default_directory)
    if output_directory.is_file() or any(output_directory.glob("*")):
        sys.exit(f"{output_directory} must be a new or empty directory.")
    output_directory.mkdir(parents=True, exist_ok=True)
    runs, table = run_study()
    for form, title in FORMS.items():
        plot_runs({"full": runs["full"], form: runs[form]}, title).savefig(output_directory / f"{form}.png")
    table.to_csv(output_directory / "deviations.csv")
    print(f"Deviation from the full model, %\n{table.round(1)}\nFigures: {output_directory}")
