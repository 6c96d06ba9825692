"""Where the cache lives, and how a file is written so that a crash cannot damage it."""

import json
import os
import re
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

ABANDONED = 24 * 3600  # seconds without a write, after which a temporary file's writer is dead


def cache_folder() -> Path:
    """`MDAT_CACHE`, or the user's cache folder."""
    from platformdirs import user_cache_dir

    return Path(os.environ.get("MDAT_CACHE") or user_cache_dir("mdat")).expanduser()


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """Open a file that replaces `path`, with its permissions, only once it is whole.

    Of two writers, the last wins.
    """
    _remove_abandoned(path)
    partial = path.with_name(f"{path.name}.{os.urandom(4).hex()}.partial")
    try:
        with partial.open("xb") as file:
            with suppress(OSError):  # there is no old file, or the drive has no permissions
                partial.chmod(stat.S_IMODE(path.stat().st_mode))
            yield file
            file.flush()
            os.fsync(file.fileno())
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


def _remove_abandoned(path: Path) -> None:
    """The temporary files of writers that were killed."""
    temporary = re.compile(rf"{re.escape(path.name)}(\.[0-9a-f]{{8}})?\.partial")
    for other in path.parent.glob("*.partial"):
        with suppress(OSError):
            if temporary.fullmatch(other.name) and time.time() - other.stat().st_mtime > ABANDONED:
                other.unlink()


@contextmanager
def one_writer(folder: Path) -> Iterator[None]:
    """Waits until no other thread or process is inside this for the same folder."""
    from filelock import FileLock

    with FileLock(folder / ".writer.lock"):
        yield


def write_json(path: Path, content: object) -> None:
    with atomic_write(path) as file:
        file.write(json.dumps(content, indent=1).encode() + b"\n")
