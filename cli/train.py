"""`chassis-gym train`."""

from typing import Annotated

import typer

from .options import (
    ConfigFileOption,
    JobsOption,
    OutputDirectoryOption,
    ResumeOption,
    SchedulerOption,
    TaskArgument,
)
from .output import RESUME_HINT, print_comparison_command, show_progress
from .parsing import parse_settings, split_task_settings


def train(
    task: TaskArgument,
    algorithm: Annotated[
        str | None, typer.Option("--algorithm", "--algo", help="ppo (the default) or sac.")
    ] = None,
    frames: Annotated[
        float | None, typer.Option(help="The number of environment steps. By default, the recipe's.")
    ] = None,
    assignments: Annotated[
        list[str] | None,
        typer.Option("--set", help="A task setting or recipe value, as NAME=VALUE. Repeatable."),
    ] = None,
    config: ConfigFileOption = None,
    seed: Annotated[int | None, typer.Option(help="The seed of the first run; 0 by default.")] = None,
    seeds: Annotated[
        int | None, typer.Option(help="The number of runs to train in parallel, with consecutive seeds.")
    ] = None,
    out: OutputDirectoryOption = None,
    resume: ResumeOption = False,
    jobs: JobsOption = -1,
    scheduler: SchedulerOption = None,
) -> None:
    """Train a policy with Stable-Baselines3."""
    from ..agents.loader import PASSIVE
    from ..agents.training.recipe import RECIPES
    from ..envs.registry import load_task
    from ..evaluation import training
    from ..evaluation.training_run import TrainingRun, load_training_runs

    task_type = load_task(task)
    values = parse_settings(config, assignments) | ({} if frames is None else {"frames": frames})
    recipe_names = dict.fromkeys(
        name for recipe_type in RECIPES.values() for name in recipe_type.model_fields
    )
    settings, recipe = split_task_settings(values, task_type, recipe_names)
    with show_progress("Training", RESUME_HINT) as update_progress:

        def report_progress(runs: list[TrainingRun]) -> None:
            latest_rows = [run.progress[-1] for run in runs if run.progress]
            returns = ", ".join(f"{row['return']:.1f}" for row in latest_rows)
            label = f"Training: return {returns}" if latest_rows else "Training"
            update_progress(
                sum(row["frames"] for row in latest_rows), len(runs) * runs[0].recipe.frames, label
            )

        directory = training.train(
            task_type,
            algorithm,
            settings=settings,
            recipe=recipe,
            seed=seed,
            seeds=seeds,
            out=out,
            resume=resume,
            jobs=jobs,
            scheduler=scheduler,
            on_progress=report_progress,
        )
    runs = load_training_runs(directory)
    for run in runs:
        best = max(run.progress, key=lambda row: row["return"])
        print(
            f"Seed {run.config.seed}: best return {best['return']:.1f}, with {best['success']:.1%} success."
        )
    print(f"Learning curve: {directory / training.LEARNING_CURVE_FILE}")
    baseline = training.select_baseline(task_type, runs[0].settings)
    print_comparison_command(task, baseline or PASSIVE, directory)
