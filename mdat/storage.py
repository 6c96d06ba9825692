"""Where the cache lives, and how a file is written so that a crash cannot damage it."""

import json
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

if sys.platform != "win32":
    import fcntl


def cache_folder() -> Path:
    """`MDAT_CACHE`, or the user's cache folder."""
    import pooch  # slow to import

    return Path(os.environ.get("MDAT_CACHE") or pooch.os_cache("mdat")).expanduser()


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """Open a file that replaces `path` only once it is whole. Of two writers, the last wins."""
    _remove_abandoned(path)
    partial = path.with_name(f"{path.name}.{os.urandom(4).hex()}.partial")
    try:
        with partial.open("xb") as file:
            with suppress(OSError):  # some network drives have no locks
                _hold(file)
            yield file
            file.flush()
            os.fsync(file.fileno())
            if sys.platform == "win32":  # which renames no open file
                file.close()
            partial.replace(path)
    except Exception as error:
        for cause in (error, error.__context__):  # torch.save raises another error in its place
            if (
                isinstance(cause, OSError)
                and cause.errno
                and cause.filename in (None, str(partial))
            ):
                cause.filename = str(path)
        raise
    finally:
        partial.unlink(missing_ok=True)


def _hold(file: BinaryIO) -> None:
    """Mark a file as in use, or fail if it is. On Windows, being open keeps it from deletion."""
    if sys.platform != "win32":
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


def _remove_abandoned(path: Path) -> None:
    """The temporary files of writers that were killed. An empty one may not be held yet."""
    temporary = re.compile(rf"{re.escape(path.name)}(\.[0-9a-f]{{8}})?\.partial")
    for other in path.parent.glob("*.partial"):
        with suppress(OSError):
            if temporary.fullmatch(other.name) and other.stat().st_size:
                with other.open("r+b") as file:
                    _hold(file)
                other.unlink()


@contextmanager
def one_writer(folder: Path) -> Iterator[None]:
    """Waits until no other thread or process is inside this for the same folder."""
    if sys.platform == "win32":  # which cannot lock a folder
        from filelock import FileLock

        with FileLock(folder / ".writer.lock"):
            yield
        return
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):  # some network drives have no locks
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def write_json(path: Path, content: object) -> None:
    with atomic_write(path) as file:
        file.write(json.dumps(content, indent=1).encode() + b"\n")
