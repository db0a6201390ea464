"""The `chassis-gym` commands, from the argument list to their output and exit code."""

import pandas as pd
import pytest


def test_benchmark_prints_stored_means_and_never_overwrites(command, tmp_path):
    for _ in range(2):
        exit_code, stdout, _ = command("benchmark --task yaw --episodes 5")
        assert exit_code == 0
    first, second = (pd.read_csv(path) for path in tmp_path.glob("results/*/episodes.csv"))
    assert first.equals(second)
    assert first.groupby("agent").seed.apply(tuple).nunique() == 1
    for mean in first[first.suite == "nominal"].groupby("agent")["return"].mean():
        assert f"{mean:.1f}" in stdout


@pytest.mark.parametrize(
    "line",
    [
        "tune yaw --agent rule --generations 2 --episodes 4 --set friction=0.5,0.8 --set threshold=0.05",
        "train yaw --frames 512 --set n_envs=16 --set eval_episodes=2 --set friction=0.5",
    ],
)
def test_tune_and_train_suggest_a_working_benchmark_command(command, tmp_path, line):
    exit_code, stdout, _ = command(line)
    assert exit_code == 0
    exit_code, _, _ = command(stdout.partition("chassis-gym ")[2] + " --suite nominal --episodes 3 --jobs 1")
    assert exit_code == 0
    [path] = tmp_path.glob("results/benchmark*/episodes.csv")
    assert pd.read_csv(path).groupby("agent")["return"].mean().nunique() == 2


def test_tune_prints_returns_of_default_and_tuned_settings(command):
    _, stdout, _ = command("tune yaw --agent rule --generations 1 --episodes 2 --jobs 1")
    assert "The default settings on new episodes: return" in stdout
    assert "The tuned settings on new episodes: return" in stdout


def test_play_replays_benchmark_row(command, tmp_path):
    command("benchmark --task rollover --agent passive --suite payload --episodes 3 --jobs 1 --out first")
    exit_code, stdout, _ = command("play --replay first --row 2 --out row.gif")
    assert exit_code == 0
    row = pd.read_csv(tmp_path / "first" / "episodes.csv").set_index("row").loc[2]
    assert f"passive: return {row['return']:.1f}" in stdout
    assert (tmp_path / "row.gif").read_bytes().startswith(b"GIF")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("benchmark --task rolover", "Did you mean 'rollover'?"),
        ("benchmark --agent LQR", "Did you mean 'lqr'?"),
        ("benchmark --episodes 0", "from 1 to"),
        ("benchmark --episodes 99999999999", "from 1 to"),
        ("benchmark --out existing", "a file is in the way"),
        ("benchmark --set friction", "NAME=VALUE"),
        ("train yaw --set gama=0.9", "Did you mean 'gamma'?"),
        ("train yaw --algorithm ppp", "Did you mean 'ppo'?"),
        ("train yaw --resume", "resume"),
        ("tune yaw --set friction=7", "friction"),
        ("play yaw --out existing", ".gif"),
        ("simulate fishook", "Did you mean 'fishhook'?"),
        ("simulate step --speed 80", "80km/h"),
        ("simulate step --speed 4deg", "one with a unit (m/s, km/h"),
        ("simulate step --steer 90deg", "Is it the handwheel's angle?"),
        ("simulate step --steer 2deg --ay 0.3g", "Give one of them"),
        ("simulate step --radius 40m", "no effect on the step maneuver"),
        ("simulate step --friction 0.2", "cannot turn steadily at 0.41 g"),
        ("simulate step --set friction=0.5,0.8", "not a range"),
        ("simulate step --set out=here", "Unknown option 'out'"),
        ("simulate step --model kinematic --agent lqr", "passive only"),
        ("simulate step --model kinematic:dugoff", "no effect"),
        ("simulate missing.csv", "Cannot read missing.csv"),
        ("simulate step --out existing", "a file is in the way"),
        ("identify existing", "--vehicle"),
        ("identify existing --vehicle sedan", "no header"),
        ("identify existing --vehicle sedan --out existing", ".toml"),
        ("identify existing --vehicle sedan --fit inertia", "Did you mean 'yaw_inertia'?"),
        ("identify existing --tire --vehicle sedan", "--tire takes"),
        ("validate missing.csv --vehicle sedan", "Cannot read missing.csv"),
        ("validate existing --vehicle sedan --column yaw_rate", "CHANNEL=HEADER:UNIT"),
        ("simulate step --set model=3", "Unknown model"),
        pytest.param("simulate step --out " + 300 * "x", "too long", id="long directory"),
        pytest.param("simulate " + 300 * "x", "Unknown maneuver", id="long name"),
        ("handling --only fmvs", "Did you mean 'fmvss126'?"),
        ("handling --model kinematic", "no handling"),
    ],
)
def test_invalid_input_prints_one_line_and_writes_no_file(command, tmp_path, line, message):
    (tmp_path / "existing").write_text("original")
    exit_code, _, stderr = command(line)
    assert exit_code == 2
    assert message in stderr
    assert len([text for text in stderr.splitlines() if "compiling" not in text]) == 1
    assert [path.read_text() for path in tmp_path.rglob("*") if path.is_file()] == ["original"]
