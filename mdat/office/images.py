"""Folders of images, a subfolder for each class: a user's own, or Office-31's."""

import hashlib
import shutil
import tarfile
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from mdat.errors import UserError, notice
from mdat.losses import UNLABELLED
from mdat.paper import download
from mdat.storage import cache_folder
from mdat.table.names import normalise

SUFFIXES = set(
    ".avif .bmp .gif .heic .heif .jfif .jpe .jpeg .jpg .pgm .png .ppm .tif .tiff .webp".split()
)
OFFICE_DOMAINS = {"A": "amazon", "D": "dslr", "W": "webcam"}
OFFICE_DIGEST = "9c07ae598e15dda77f000bc1302ed0a1cf39d86927a80a797280abf80452224d"


@dataclass(frozen=True)
class Images:
    folder: Path
    paths: list[Path]
    classes: list[str | None]  # each image's subfolder; None where it is in none
    hashes: list[bytes]  # of each file's content

    def names(self) -> list[str]:
        return [path.relative_to(self.folder).as_posix() for path in self.paths]

    def class_names(self) -> list[str]:
        """The classes of a source, which must have a label for every image."""
        if None in self.classes:
            loose = self.paths[self.classes.index(None)]
            raise UserError(f"{loose} has no class: a source needs a subfolder for each class")
        names = sorted({normalise(name): name for name in self.classes if name}.values())
        if len(names) < 2:
            raise UserError(f"{self.folder} has one class folder, and a source needs two or more")
        return names

    def labels(self, names: Sequence[str]) -> Tensor:
        """Each image's place among `names`, in any letter case; -100 where it has no class."""
        numbers = {normalise(name): number for number, name in enumerate(names)}
        if unknown := [name for name in self.classes if name and normalise(name) not in numbers]:
            raise UserError(
                f"{self.folder / unknown[0]} is not one of the source's classes: rename it, or "
                f"put unlabelled images directly in {self.folder}"
            )
        return torch.tensor([numbers[normalise(c)] if c else UNLABELLED for c in self.classes])


def read_folder(folder: Path) -> Images:
    """Every image under `folder`, in order of name. Hidden files are passed over."""
    if not folder.is_dir():
        raise UserError(f"{folder} is not a folder")
    if [path.name for path in _visible(folder) if path.is_dir() or _is_image(path)] == ["images"]:
        folder /= "images"  # as in Office-31's amazon/images/<class>/
    files = _files(folder)
    paths = [path for path in files if _is_image(path)]
    if not paths:
        raise UserError(f"{folder} holds no images ({', '.join(sorted(SUFFIXES))})")
    if strays := [path for path in files if not _is_image(path)]:
        notice(f"Skipped {len(strays)} file(s) not named as images, such as {strays[0]}.")
    classes = [None if p.parent == folder else p.relative_to(folder).parts[0] for p in paths]
    return Images(folder, paths, classes, [hashlib.sha256(p.read_bytes()).digest() for p in paths])


def _files(folder: Path) -> list[Path]:
    return [file for p in _visible(folder) for file in (_files(p) if p.is_dir() else [p])]


def _visible(folder: Path) -> list[Path]:
    return sorted(p for p in folder.iterdir() if not p.name.startswith((".", "__MACOSX", "@eaDir")))


def _is_image(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def digest(sets: Sequence[Images]) -> str:
    """A hash of the images' names and contents, wherever their folders are."""
    listing = [sorted(zip(images.names(), images.hashes, strict=True)) for images in sets]
    return hashlib.sha256(ascii(listing).encode()).hexdigest()


def load_office(data: Path | None) -> dict[str, Images]:
    """Office-31's domains by their initials: from the folder `data`, or downloaded."""
    folder = (data or cache_folder()) / "office31"
    if data is None and not folder.exists():
        _fetch_office(folder)
    if not folder.is_dir():
        raise UserError(
            f"{folder} is missing: --data (or MDAT_DATA) must name the folder that holds "
            "office31/, or be left out to download it"
        )
    domains = _read_office(folder)
    if digest(list(domains.values())) != OFFICE_DIGEST:
        if data is None:
            raise UserError(f"the downloaded images in {folder} have changed: delete that folder")
        notice(f"Note: not the published images, in {folder}.")
    return domains


def _read_office(folder: Path) -> dict[str, Images]:
    return {initial: read_folder(folder / name) for initial, name in OFFICE_DOMAINS.items()}


def _fetch_office(folder: Path) -> None:
    """GitHub's archives do not keep their bytes, so the check is on the unpacked images."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    address = download.ADDRESSES["office31"]
    advice = "Try again, or pass --data DIR with the images in DIR/office31/<domain>/images/"
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        try:
            file = download.fetch(address, None, Path(scratch, "archive"), progress=True)
            with tarfile.open(file) as archive:
                for member in archive:
                    if member.isfile() and "/data/Office31/" in member.name:
                        _unpack(archive, member, Path(scratch))
            (unpacked,) = Path(scratch).glob("*/data/Office31")
            if digest(list(_read_office(unpacked).values())) != OFFICE_DIGEST:
                raise ValueError
        except (OSError, EOFError, ValueError, tarfile.TarError, UserError) as error:
            cause = type(error).__name__ if isinstance(error, OSError) else "wrong contents"
            raise UserError(f"could not download {address} ({cause}). {advice}") from None
        shutil.move(unpacked, folder)


def _unpack(archive: tarfile.TarFile, member: tarfile.TarInfo, folder: Path) -> None:
    """Only a file's bytes, and only inside `folder`. Python has no `filter` before 3.11.4."""
    path, content = (folder / member.name).resolve(), archive.extractfile(member)
    if content is None or not path.is_relative_to(folder.resolve()):
        raise ValueError(member.name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.read())
