"""The one error that a user can mend, and how a command reports it."""

import errno
import io
import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout

from mdat import ranks
from mdat.align import printable

LEFT_OUT = "torch sklearn scipy joblib pooch filelock jinja2 openpyxl python_calamine".split()
# torch has no one type for it: a RuntimeError's words tell, on a CPU, CUDA or MPS.
NO_MEMORY = re.compile(r"out of memory|DefaultCPUAllocator|bad_alloc|STATUS_ALLOC_FAILED")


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
    rank = f"rank {ranks.rank()}: " if ranks.rank() else ""
    print(printable(f"{rank}{message}"), file=sys.stderr, flush=True)


def show(result: str) -> None:
    """Print a result that may hold the user's names or texts."""
    print(printable(result))


def out_of_memory(error: BaseException) -> bool:
    """Whether Python, numpy or torch could not get the memory that it asked for."""
    if isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError":
        return True
    return isinstance(error, RuntimeError) and bool(NO_MEMORY.search(str(error)))


@contextmanager
def one_line_errors() -> Iterator[None]:
    """Around a command: a mistake is one line and exit status 2; a bug keeps its traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a label that the terminal lacks is no error
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with redirect_stdout(io.StringIO() if ranks.rank() else sys.stdout):  # one table in all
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
    while cause:  # libraries wrap these in errors of their own
        if isinstance(cause, KeyboardInterrupt):
            return (
                130,
                "Interrupted. Training with --out resumes when the same command is repeated.",
            )
        if isinstance(cause, OSError) and cause.errno in (errno.ENOSPC, errno.EDQUOT):
            place = f" at {cause.filename}" if cause.filename else ""
            return 2, f"error: the disk is full{place}; free some space, and repeat the command"
        if out_of_memory(cause) and not isinstance(error, UserError):
            if re.search("CUDA|CUBLAS|CUDNN|MPS", str(cause)):
                return 2, "error: the GPU is out of memory; free some, or leave out --gpu"
            return 2, "error: out of memory; free some, or use fewer rows or shorter texts"
        cause = cause.__context__
    if isinstance(error, BrokenPipeError):  # the reader of our output, such as `head`, has gone
        return 141, ""
    if isinstance(error, ModuleNotFoundError) and (error.name or "").split(".")[0] == "gensim":
        return 2, "error: word2vec needs gensim, which installs on Python 3.11 to 3.13"
    if isinstance(error, ModuleNotFoundError) and error.name in LEFT_OUT:
        return 2, f"error: this needs {error.name}, which an install for serving leaves out"
    return (2, f"error: {error}") if isinstance(error, UserError | OSError) else None
