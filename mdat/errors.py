"""The one error that a user can mend, and how a command reports it."""

import errno
import io
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, redirect_stdout

from mdat import ranks, start

LEFT_OUT = "torch", "sklearn", "scipy", "pooch", "filelock", "openpyxl"


class UserError(Exception):
    """A mistake in the flags, the files or the set-up. The message names the cause."""


def some_of(names: Sequence[object], most: int = 20) -> str:
    """The first names, for a message: "a, b and 3 more"."""
    shown = ", ".join(map(str, names[:most]))
    return f"{shown} and {len(names) - most} more" if len(names) > most else shown


def warn_of(what: str, names: Sequence[object]) -> None:
    """A warning that lists the first ten `names`, if there are any."""
    if names:
        notice(f"warning: {what}: {some_of([repr(name) for name in names], 10)}")


def notice(message: str) -> None:
    """Tell the user something that is not a result."""
    print(
        f"rank {ranks.rank()}: {message}" if ranks.rank() else message, file=sys.stderr, flush=True
    )


@contextmanager
def one_line_errors() -> Iterator[None]:
    """Around a command: a mistake is one line and exit status 2; a bug keeps its traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a label that the terminal lacks is no error
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        start.quit_on_interrupt(False)
        with redirect_stdout(io.StringIO()) if ranks.rank() else nullcontext():  # one table in all
            yield
        sys.stdout.flush()
    except (Exception, KeyboardInterrupt) as error:
        if (ending := _ending(error)) is None:
            raise
        try:
            sys.stdout.flush()
        except OSError:  # it would fail again, and aloud, as Python exits
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if ending[1]:
            notice(ending[1])
        raise SystemExit(ending[0]) from None


def _ending(error: BaseException) -> tuple[int, str] | None:
    """The exit status and the message, unless it is a bug."""
    cause: BaseException | None = error
    while cause:  # libraries wrap these two in errors of their own
        if isinstance(cause, KeyboardInterrupt):
            return (
                130,
                "Interrupted. Training with --out resumes when the same command is repeated.",
            )
        if isinstance(cause, OSError) and cause.errno in (errno.ENOSPC, errno.EDQUOT):
            place = f" at {cause.filename}" if cause.filename else ""
            return 2, f"error: the disk is full{place}; free some space, and repeat the command"
        cause = cause.__context__
    if isinstance(error, BrokenPipeError):  # the reader of our output, such as `head`, has gone
        return 141, ""
    if isinstance(error, ModuleNotFoundError) and (error.name or "").split(".")[0] == "gensim":
        return 2, "error: word2vec needs gensim, which installs on Python 3.11 to 3.13"
    if isinstance(error, ModuleNotFoundError) and error.name in LEFT_OUT:
        return 2, f"error: this needs {error.name}, which an install for serving leaves out"
    return (2, f"error: {error}") if isinstance(error, UserError | OSError) else None
