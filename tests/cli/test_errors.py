"""What a command writes: no escape codes from names, and one line when memory runs out."""

import io
import sys

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from tqdm import tqdm

from mdat.align import align, printable
from mdat.errors import UserError, notice, one_line_errors
from mdat.paper import results
from mdat.table.output import row_writer

NAME = "é\x1b]0;title\x07\x9b2J\rx"
SHOWN = r"é\x1b]0;title\x07\x9b2J\rx"


class Terminal(io.TextIOWrapper):
    def isatty(self):
        return True


def stream(monkeypatch, name, kind):
    """Replaces a standard stream, and returns a function that reads what it was sent."""
    file = kind(io.BytesIO(), "utf-8", newline="", write_through=True)
    monkeypatch.setattr(sys, name, file)
    return lambda: file.buffer.getvalue().decode()


@given(st.text(st.characters(max_codepoint=0x200)))
def test_only_control_characters_are_spelt_out(text):
    def controls(text):
        return {c for c in text.replace("\r\n", "") if c < " " or "\x7f" <= c <= "\x9f"} - {*"\t\n"}

    assert not controls(printable(text))
    assert controls(text) or printable(text) == text


def test_whatever_a_command_prints_is_spelt_out(capsys):
    with pytest.raises(SystemExit), one_line_errors():
        print(NAME)
        print(NAME, file=sys.stderr)
        raise UserError(NAME)
    assert capsys.readouterr() == (f"{SHOWN}\n", f"{SHOWN}\nerror: {SHOWN}\n")


def test_notices_and_tables_are_safe_outside_a_command_too(capsys):
    notice(NAME)
    assert capsys.readouterr().err == f"{SHOWN}\n"
    assert align([["\x1b", "1"], ["a\nb", "22"]]) == "\\x1b   1\na b   22"


@pytest.mark.parametrize(("kind", "expected"), [(io.TextIOWrapper, NAME), (Terminal, SHOWN)])
def test_rows_of_data_change_only_on_a_terminal(kind, expected, monkeypatch):
    sent = stream(monkeypatch, "stdout", kind)
    with one_line_errors(), row_writer(None, "csv", ["text"]) as write:
        write({"text": NAME})
    assert sent() == f'text\r\n"{expected}"\r\n'


def test_progress_bars_still_move_the_cursor(monkeypatch):
    def bars(outer, inner):
        shape = dict(bar_format="{desc}", leave=False, disable=None)
        with tqdm(desc=outer, **shape), tqdm(desc=inner, **shape):
            pass

    plain = stream(monkeypatch, "stderr", Terminal)
    bars("outer", "inner")
    sent = stream(monkeypatch, "stderr", Terminal)
    with one_line_errors():
        bars("outer", "inner")
        assert sent() == plain() and "\r" in sent() and "\x1b[A" in sent()
        bars("outer", NAME)
    assert SHOWN in sent() and "\x1b]" not in sent()


def fail(error):
    raise error


@pytest.mark.parametrize(
    ("cause", "words"),
    [
        (lambda: fail(MemoryError()), "error: out of memory"),
        (lambda: np.empty(1 << 60, np.uint8), "error: out of memory"),
        (lambda: torch.empty(1 << 60, dtype=torch.uint8), "error: out of memory"),
        (lambda: fail(torch.OutOfMemoryError("CUDA out of memory.\nTried to")), "the GPU is out"),
        (lambda: fail(RuntimeError("CUDA error: out of memory\nCUDA kernel")), "the GPU is out"),
        (lambda: fail(RuntimeError("MPS backend out of memory (MPS")), "the GPU is out"),
    ],
)
def test_running_out_of_memory_is_one_line_even_when_wrapped(cause, words, refusal):
    def wrapped(_):
        try:
            cause()
        except Exception as error:
            raise ValueError("a library's own error") from error

    assert words in refusal(one_line_errors()(lambda _: cause()))
    assert words in refusal(one_line_errors()(wrapped))


def test_a_file_too_large_for_memory_is_not_called_damaged(tmp_path, monkeypatch, refusal):
    (tmp_path / "run.pt").touch()
    monkeypatch.setattr(torch, "load", lambda *_, **__: torch.empty(1 << 60, dtype=torch.uint8))
    main = one_line_errors()(lambda _: results.read(tmp_path / "run.pt", "weights"))
    assert "out of memory" in refusal(main)


def test_another_runtime_error_keeps_its_traceback():
    with pytest.raises(RuntimeError), one_line_errors():
        torch.ones(2) @ torch.ones(3)
