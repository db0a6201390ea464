"""Size-limited reads, atomic writes and output paths."""

import errno
import os

import pytest
from chassis_gym.common.errors import InputError
from chassis_gym.common.files import read_text, read_toml, validate_output_path, write_atomic


def test_read_text_accepts_file_up_to_size_limit(tmp_path):
    path = tmp_path / "file.txt"
    path.write_bytes(b"12345")
    assert read_text(path, max_bytes=5) == "12345"
    with pytest.raises(InputError, match="larger than the limit"):
        read_text(path, max_bytes=4)


def test_read_toml_ignores_byte_order_mark(tmp_path):
    path = tmp_path / "file.toml"
    path.write_text("mass = 1", "utf-8-sig")
    assert read_toml(path) == {"mass": 1}


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"mass = ", "is not valid TOML"), ("mass = 1".encode("utf-16"), "is not UTF-8 text")],
)
def test_read_toml_error_names_file(tmp_path, content, message):
    path = tmp_path / "file.toml"
    path.write_bytes(content)
    with pytest.raises(InputError, match=rf"file\.toml {message}"):
        read_toml(path)


@pytest.mark.parametrize(("content", "expected"), [("m²\n", b"m\xc2\xb2\n"), (b"\0\xff", b"\0\xff")])
def test_write_atomic_replaces_file_and_removes_temporary_file(tmp_path, content, expected):
    path = tmp_path / "file"
    path.write_text("original")
    write_atomic(path, content)
    assert path.read_bytes() == expected
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("failure", "expected_type"),
    [
        (OSError(errno.ENOSPC, "No space left on device"), InputError),
        (KeyboardInterrupt(), KeyboardInterrupt),
    ],
)
def test_failed_write_atomic_keeps_original_file(tmp_path, monkeypatch, failure, expected_type):
    def raise_failure(descriptor):
        raise failure

    path = tmp_path / "file"
    path.write_text("original")
    monkeypatch.setattr(os, "fsync", raise_failure)
    with pytest.raises(expected_type):
        write_atomic(path, "replacement")
    assert path.read_text() == "original"
    assert list(tmp_path.iterdir()) == [path]


def test_validate_output_path_returns_path_without_creating_it(tmp_path):
    assert validate_output_path(str(tmp_path / "clip.GIF"), ".mp4", ".gif") == tmp_path / "clip.GIF"
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("relative_path", "message"),
    [
        ("clip.avi", r"must end in \.mp4 or \.gif"),
        ("existing.gif", "exists already"),
        ("missing/clip.gif", "the directory .*missing does not exist"),
    ],
)
def test_validate_output_path_rejects_unusable_path(tmp_path, relative_path, message):
    (tmp_path / "existing.gif").touch()
    with pytest.raises(InputError, match=message):
        validate_output_path(tmp_path / relative_path, ".mp4", ".gif")
