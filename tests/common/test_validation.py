"""Validation of scalars, choices and schemas."""

import math
from pathlib import Path
from typing import Literal

import numpy as np
import pytest
from chassis_gym.common.errors import InputError
from chassis_gym.common.validation import (
    Schema,
    check_format_version,
    count_whole_steps,
    validate_choice,
    validate_float,
    validate_int,
    validate_schema,
)
from hypothesis import example, given
from hypothesis import strategies as st
from pydantic import Field


class Brake(Schema):
    torque: float = Field(1.0, gt=0)


class Settings(Schema):
    speed: float = Field(description="initial speed, m/s")
    side: Literal["left", "right"] = "left"
    brake: Brake = Brake()


@given(st.floats(-4, 4) | st.floats(allow_nan=False))
@example(-1.0)
@example(2.0)
def test_validate_float_accepts_exactly_the_closed_interval(value):
    if -1 <= value <= 2:
        assert validate_float("offset", value, -1, 2, "m") == value
    else:
        with pytest.raises(InputError, match=r"^offset must be between -1 and 2 m; got "):
            validate_float("offset", value, -1, 2, "m")


@pytest.mark.parametrize("value", [20, np.float32(20), "72 km/h"])
def test_validate_float_returns_python_float_in_si(value):
    speed = validate_float("speed", value, 0, 30, "m/s")
    assert type(speed) is float
    assert speed == pytest.approx(20)


@pytest.mark.parametrize("value", [True, None, math.nan, [1.0], "1", "1 m"])
def test_validate_float_without_unit_rejects_non_number(value):
    with pytest.raises(InputError, match=r"^gain must be a number; got "):
        validate_float("gain", value, 0, 10)


def test_validate_float_lists_compatible_units():
    with pytest.raises(InputError, match=r"\(m/s, km/h, mph, ft/s\); got '4 deg'"):
        validate_float("speed", "4 deg", 0, 30, "m/s")


@pytest.mark.parametrize("value", [1, 8, np.int64(3)])
def test_validate_int_returns_python_int(value):
    count = validate_int("count", value, 8)
    assert type(count) is int
    assert count == value


@pytest.mark.parametrize("value", [0, 9, 2.0, True, "2", None])
def test_validate_int_rejects_non_integer_or_out_of_range(value):
    with pytest.raises(InputError, match=f"count must be an integer from 1 to 8; got {value!r}"):
        validate_int("count", value, 8)


@given(st.integers(0, 10_000), st.sampled_from([0.001, 0.01, 0.02, 0.1, 1 / 3]))
def test_count_whole_steps_accepts_only_multiples_of_step(step_count, step):
    assert count_whole_steps("delay", step_count * step, step) == step_count
    with pytest.raises(InputError, match="delay must be a whole number of steps"):
        count_whole_steps("delay", (step_count + 0.25) * step, step)


def test_validate_choice_accepts_only_listed_strings():
    assert validate_choice("side", "left", {"left": 1}) == "left"
    for name in ("LEFT", ["left"], None):
        with pytest.raises(InputError, match=r"Unknown side .*Valid: left"):
            validate_choice("side", name, {"left": 1})


def test_check_format_version_rejects_only_newer_version():
    for version in (None, 1, 2):
        check_format_version(Path("run.json"), version, 2)
    with pytest.raises(InputError, match=r"run\.json has format version 3, which needs a newer"):
        check_format_version(Path("run.json"), 3, 2)


def test_validate_schema_builds_nested_models():
    settings = validate_schema(Settings, {"speed": 5, "brake": {"torque": 2}}, "setting")
    assert (settings.speed, settings.side, settings.brake.torque) == (5, "left", 2)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({}, r"speed \(initial speed, m/s\) is missing"),
        ({"sped": 1}, r"Unknown setting 'sped'\. Did you mean 'speed'.*is missing"),
        ({"speed": math.inf}, r"speed \(initial speed, m/s\) is inf: input should be a finite number"),
        ({"speed": 1, "side": "lft"}, r"Unknown side 'lft'\. Did you mean 'left'"),
        ({"speed": 1, "brake": {"torque": 0}}, r"brake\.torque is 0: input should be greater than 0"),
        ({"speed": 1, "brake": {"torqe": 1}}, r"Unknown setting in brake 'torqe'\. Did you mean 'torque'"),
    ],
)
def test_validate_schema_error_names_source_and_key(data, message):
    with pytest.raises(InputError, match=rf"^task\.toml: {message}"):
        validate_schema(Settings, data, "setting", source="task.toml")
