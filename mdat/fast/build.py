"""Builds C files on first use, with the system's compiler, and keeps the build in the cache."""

import ctypes
import hashlib
import os
import platform
import shlex
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from mdat.storage import atomic_write, cache_folder

FLAGS = "-O2 -ftree-vectorize -shared -fPIC -fno-math-errno -ffp-contract=fast"


def built(sources: list[Path], instructions: str = "") -> ctypes.CDLL | None:
    """None if there is no compiler, or it fails."""
    if sys.platform == "win32":
        return None
    flags = f"{FLAGS} {instructions}".split()
    system = sys.platform, platform.machine(), platform.libc_ver()
    key = hashlib.sha256(repr([system, flags, *map(Path.read_bytes, sources)]).encode())
    stem = (cache_folder() / "kernels" / key.hexdigest()[:24]).absolute()
    with suppress(OSError):
        for path in sorted(stem.parent.glob(f"{stem.name}-*.so")):
            if path == _named(stem, path.read_bytes()):
                return ctypes.CDLL(str(path))
    compiler = shlex.split(os.environ.get("CC", "")) or ["cc"]
    if not shutil.which(compiler[0]):
        return None
    try:
        return ctypes.CDLL(str(_build([*compiler, *flags], sources, stem)))
    except (OSError, subprocess.CalledProcessError) as error:
        said = getattr(error, "stderr", "").strip() or str(error)
        cause = next((line for line in said.splitlines() if "error" in line), said.splitlines()[0])
        print(f"Note: the C kernels did not build, so this is slower: {cause}", file=sys.stderr)
        return None


def _named(stem: Path, content: bytes) -> Path:
    """A build's name holds its checksum: loading a damaged library can kill the process."""
    return stem.with_name(f"{stem.name}-{hashlib.sha256(content).hexdigest()[:16]}.so")


def _build(command: list[str], sources: list[Path], stem: Path) -> Path:
    """Processes that build at once each write a whole file."""
    stem.parent.mkdir(parents=True, exist_ok=True)
    whole = "".join(f'#include "{source.name}"\n' for source in sources if source.suffix == ".c")
    with tempfile.TemporaryDirectory() as scratch:
        made = Path(scratch, "kernels.so")
        command = [*command, f"-I{sources[0].parent}", "-o", str(made), "-x", "c", "-", "-lm"]
        subprocess.run(command, input=whole, capture_output=True, errors="replace", check=True)
        content = made.read_bytes()
    with atomic_write(path := _named(stem, content)) as file:
        file.write(content)
    return path
