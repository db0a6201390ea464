"""Parsing of --set, --config and --column."""

import pytest
from chassis_gym.cli.parsing import parse_columns, parse_settings, parse_value
from hypothesis import given
from hypothesis import strategies as st


@pytest.mark.parametrize(
    ("text", "expected"),
    [("3", 3), (".5", 0.5), ("True", True), ("80km/h", "80km/h"), ("steer,brake", ["steer", "brake"])],
)
def test_parse_value_infers_type(text, expected):
    value = parse_value(text)
    assert (value, type(value)) == (expected, type(expected))


@given(st.lists(st.floats(allow_nan=False), min_size=2, max_size=4), st.sampled_from(["{}", "[{}]", "({})"]))
def test_parse_value_reads_list_with_any_brackets(values, template):
    assert parse_value(template.format(",".join(map(repr, values)))) == values


def test_set_overrides_config_file(tmp_path):
    (tmp_path / "task.toml").write_text("friction = 0.3\nspeed = 20")
    assert parse_settings(tmp_path / "task.toml", [" friction = 0.5"]) == {"friction": 0.5, "speed": 20}


def test_parse_columns_keeps_empty_header():
    assert parse_columns(["ay=-lat:g", "vy="]) == {"ay": "-lat:g", "vy": ""}
