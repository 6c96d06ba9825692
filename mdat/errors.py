"""The one error that a user can mend, and how a command reports it."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, redirect_stdout

from mdat import ranks


class UserError(Exception):
    """A mistake in the flags, the files or the set-up. The message names the cause."""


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
        with redirect_stdout(io.StringIO()) if ranks.rank() else nullcontext():  # one table in all
            yield
    except BrokenPipeError:  # the reader of our output, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise SystemExit(141) from None
    except (UserError, OSError) as error:
        notice(f"error: {error}")
        raise SystemExit(2) from None
    except KeyboardInterrupt:
        notice("Interrupted. Training with --out resumes when the same command is repeated.")
        raise SystemExit(130) from None
