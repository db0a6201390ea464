"""Recipes: the PPO and SAC hyperparameters of each task, under SB3's names where it has one."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from ...common.validation import Schema, validate_choice, validate_schema
from ...envs.task import Task
from ..settings import read_shipped_settings

MAX_ROLLOUT_SIZE = 2**24  # frames
MAX_INTERVALS = 4096

Weight = Annotated[float, Field(ge=0, le=1000)]
# A constant, or a (start, end) pair that is interpolated linearly over the run.
Schedule = Annotated[
    tuple[Weight, Weight],
    BeforeValidator(lambda value: value if isinstance(value, list | tuple) else (value, value)),
]


def evaluate_schedule(schedule: tuple[float, float], progress: float) -> float:
    """Return the value of a linear schedule at `progress`. It is constant for `progress` >= 1."""
    start, end = schedule
    return start + min(progress, 1.0) * (end - start)


class Recipe(Schema):
    """The hyperparameters that PPO and SAC have in common."""

    frames: int = Field(ge=1, le=10**11, description="Total environment steps, rounded up to whole rollouts")
    interval: int = Field(ge=1, description="Frames between evaluations and checkpoints")
    eval_episodes: int = Field(ge=1, le=10_000, description="Episodes per evaluation")
    n_envs: int = Field(ge=1, le=4096, description="Number of parallel environments")
    max_episode_steps: int | None = Field(None, ge=1, description="Truncates training episodes, steps")
    reward_scale: float = Field(gt=0, le=1000, description="Factor on the training reward")
    term_weights: dict[str, Schedule] = Field(
        {},
        description="Reward shaping: adds (weight − 1) × each named term; schedules end at `frames` / 2",
    )
    ignored_observations: list[str] = Field([], description="Observation channels masked to 0")
    net_arch: list[Annotated[int, Field(ge=1, le=2048)]] = Field(
        min_length=1, max_length=8, description="Hidden layer widths"
    )
    activation: Literal["relu", "tanh"] = Field(description="`relu` or `tanh`")
    learning_rate: Schedule
    batch_size: int = Field(ge=2, le=MAX_ROLLOUT_SIZE)
    gamma: float = Field(ge=0, le=1)

    @property
    def rollout_size(self) -> int:
        """The number of frames between updates."""
        return self.n_envs

    def get_sb3_keywords(self) -> dict[str, Any]:
        """Return the values that are passed unchanged to the SB3 algorithm's constructor."""
        handled_by_learner = {"ent_coef", "log_std_init", "log_std_end", "hindsight", "overreach_cost"}
        keywords = self.model_dump(exclude={*Recipe.model_fields, *handled_by_learner})
        return keywords | {"batch_size": self.batch_size, "gamma": self.gamma}

    @model_validator(mode="after")
    def _check_sizes(self) -> Self:
        if self.frames > MAX_INTERVALS * max(self.interval, self.rollout_size):
            raise ValueError(
                f"interval={self.interval:,} is too short for frames={self.frames:,}: "
                f"a run may have at most {MAX_INTERVALS:,} intervals."
            )
        if self.rollout_size > MAX_ROLLOUT_SIZE:
            raise ValueError(
                f"n_envs × n_steps must be at most {MAX_ROLLOUT_SIZE:,} frames; got {self.rollout_size:,}."
            )
        return self


class PpoRecipe(Recipe):
    """The hyperparameters of PPO."""

    n_steps: int = Field(ge=2)
    n_epochs: int = Field(ge=1, le=1000)
    gae_lambda: float = Field(ge=0, le=1)
    ent_coef: Schedule
    log_std_init: float = Field(ge=-10, le=3)
    log_std_end: float | None = Field(
        None, ge=-10, le=3, description="PPO: final upper bound on log std, annealed from `log_std_init`"
    )
    hindsight: bool = Field(
        False,
        description="PPO: asymmetric actor-critic; the critic also gets the randomized parameters and time",
    )
    overreach_cost: Weight = Field(
        0.0,
        description="PPO: action-bound penalty weight, beyond ±1 or a brake's 0, where the gradient vanishes",
    )
    clip_range: float = Field(0.2, gt=0, le=10)
    vf_coef: Weight = 0.5
    max_grad_norm: float = Field(0.5, gt=0)
    use_sde: bool = False
    sde_sample_freq: int = Field(-1, ge=-1)

    @property
    def rollout_size(self) -> int:
        return self.n_envs * self.n_steps


class SacRecipe(Recipe):
    """The hyperparameters of SAC."""

    buffer_size: int = Field(ge=1, le=MAX_ROLLOUT_SIZE)
    learning_starts: int = Field(ge=0)
    gradient_steps: int = Field(ge=1, le=100_000)
    tau: float = Field(0.005, gt=0, le=1)


RECIPES: dict[str, type[Recipe]] = {"ppo": PpoRecipe, "sac": SacRecipe}


def load_recipe(task: type[Task], algorithm: str, overrides: Mapping[str, Any]) -> Recipe:
    """Return the shipped recipe of the task or its nearest base, else the default, with `overrides`."""
    schema = RECIPES[validate_choice("algorithm", algorithm, RECIPES)]
    tables = read_shipped_settings(algorithm)
    defaults = task.select_entry(tables) or tables["default"]
    recipe = validate_schema(schema, {**defaults, **overrides}, "recipe value")
    for term in recipe.term_weights:
        validate_choice("reward term", term, task.list_fields("terms"))
    for name in recipe.ignored_observations:
        validate_choice("observation", name, task.list_fields("observation"))
    return recipe
