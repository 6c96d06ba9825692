"""Building the C kernels, and what happens where they cannot be built."""

import shutil
import sys
from pathlib import Path

import pytest
import torch

from mdat.fast import build

needs_compiler = pytest.mark.skipif(
    sys.platform == "win32" or not shutil.which("cc"), reason="needs a C compiler"
)
pytestmark = [needs_compiler, pytest.mark.slow]
find_library = build.kernels.__wrapped__


def test_a_build_is_kept_and_a_damaged_one_is_never_loaded(tmp_path, monkeypatch):
    good = Path(find_library()._name)
    monkeypatch.setenv("CC", "no-such-compiler")
    assert find_library()._name == str(good)
    monkeypatch.setenv("MDAT_CACHE", str(tmp_path))
    monkeypatch.setattr("ctypes.CDLL", lambda path: pytest.fail(f"loaded {path}"))
    (tmp_path / "kernels").mkdir()
    whole = good.read_bytes()
    for damaged in (b"", whole[: len(whole) // 2], whole[:4096].ljust(len(whole), b"\0")):
        (tmp_path / "kernels" / good.name).write_bytes(damaged)
        assert find_library() is None


def test_a_build_that_is_cut_short_is_made_again(tmp_path, monkeypatch):
    good = Path(find_library()._name)
    (tmp_path / "kernels").mkdir()
    (tmp_path / "kernels" / good.name).write_bytes(good.read_bytes()[:8000])
    monkeypatch.setenv("MDAT_CACHE", str(tmp_path))
    assert Path(find_library()._name).stat().st_size == good.stat().st_size


@pytest.mark.parametrize(
    ("variable", "value", "notes"),
    [("MDAT_COMPILE", "0", 0), ("CC", "no-such-compiler", 0), ("CC", "cc --no-such-flag", 1)],
)
def test_without_a_working_compiler_there_are_no_kernels(
    variable, value, notes, tmp_path, monkeypatch, capsys
):
    monkeypatch.delenv("MDAT_COMPILE", raising=False)
    monkeypatch.setenv("MDAT_CACHE", str(tmp_path))
    monkeypatch.setenv(variable, value)
    monkeypatch.setattr(build, "kernels", find_library)
    assert not build.compiled(torch.zeros(1))
    lines = capsys.readouterr().err.splitlines()
    assert len(lines) == notes and all("no-such-flag" in line for line in lines)
