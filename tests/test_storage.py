"""A replaced file is whole or untouched, and keeps its permissions."""

import os
import sys

import pytest

from mdat.storage import atomic_write, write_json


def test_a_failed_write_leaves_the_old_file_alone(tmp_path):
    (path := tmp_path / "a").write_text("old")
    with pytest.raises(ValueError), atomic_write(path) as file:
        file.write(b"half")
        raise ValueError
    assert [*tmp_path.iterdir()] == [path] and path.read_text() == "old"


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions")
def test_a_private_file_is_private_while_and_after_it_is_replaced(tmp_path):
    (path := tmp_path / "a").touch(0o600)
    with atomic_write(path):
        assert {file.stat().st_mode & 0o777 for file in tmp_path.iterdir()} == {0o600}
    assert path.stat().st_mode & 0o777 == 0o600


def test_only_a_dead_writers_temporary_file_is_removed(tmp_path):
    dead, live, users = (tmp_path / f"a.{n}.partial" for n in ("0" * 8, "1" * 8, "notes"))
    for file in (dead, live, users):
        file.touch()
    for file in (dead, users):
        os.utime(file, (0, 0))
    write_json(tmp_path / "a", 1)
    assert {*tmp_path.iterdir()} == {tmp_path / "a", live, users}
