"""What a command writes: no escape codes from names, and one line when memory runs out."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mdat.align import align, printable
from mdat.errors import UserError, notice, one_line_errors, show

NAME = "é\x1b]0;title\x07\x9b2J\rx"
SHOWN = r"é\x1b]0;title\x07\x9b2J\rx"


@given(st.text(st.characters(max_codepoint=0x200)))
def test_only_control_characters_are_spelt_out(text):
    def controls(text):
        return {c for c in text.replace("\r\n", "") if c < " " or "\x7f" <= c <= "\x9f"} - {*"\t\n"}

    assert not controls(printable(text))
    assert controls(text) or printable(text) == text


def test_results_notices_and_errors_are_spelt_out(capsys):
    with pytest.raises(SystemExit), one_line_errors():
        show(NAME)
        notice(NAME)
        raise UserError(NAME)
    assert capsys.readouterr() == (f"{SHOWN}\n", f"{SHOWN}\nerror: {SHOWN}\n")


def test_notices_and_tables_are_safe_outside_a_command_too(capsys):
    notice(NAME)
    assert capsys.readouterr().err == f"{SHOWN}\n"
    assert align([["\x1b", "1"], ["a\nb", "22"]]) == "\\x1b   1\na b   22"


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


def test_a_mark_that_reverses_text_is_spelt_out():
    assert printable("a\u202eb\u2067") == r"a\u202eb\u2067"


def test_another_runtime_error_keeps_its_traceback():
    with pytest.raises(RuntimeError), one_line_errors():
        torch.ones(2) @ torch.ones(3)
