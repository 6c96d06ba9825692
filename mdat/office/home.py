"""Office-Home's four domains and twelve tasks: from the user's copy, or as generated images."""

import re
from itertools import permutations
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from mdat.errors import UserError
from mdat.office.images import Images, read_folder
from mdat.storage import atomic_write, cache_folder

DOMAINS = {"Ar": "Art", "Cl": "Clipart", "Pr": "Product", "Rw": "Real World"}
TASKS = tuple(map("-".join, permutations(DOMAINS, 2)))
SIDE, CLASSES, IMAGES = 8, 5, 24  # the sample: pixels, and images of each class in each domain


def find(data: Path | None) -> dict[str, Path]:
    """The domains' folders, which stand in `data` or in one folder inside it; or nothing."""
    names = {short: name.replace(" ", "").lower() for short, name in DOMAINS.items()}
    for folder in (data, *sorted(data.glob("*/"))) if data and data.is_dir() else ():
        inside = {re.sub(r"[\W_]", "", path.name).lower(): path for path in folder.glob("*/")}
        if inside.keys() >= {*names.values()}:
            return {short: inside[name] for short, name in names.items()}
    return {}


def load(data: Path | None) -> dict[str, Images]:
    if not (found := find(data)):
        raise UserError(
            "Office-Home is not downloaded for you: give --data the folder that holds "
            f"{', '.join(DOMAINS.values())}"
        )
    return {short: read_folder(folder) for short, folder in found.items()}


def generate() -> Path:
    """A folder in that layout. A class is a pattern, and each domain tints and fades it."""
    root, rng = cache_folder() / "generated-images", np.random.RandomState(0)
    patterns = rng.normal(size=(CLASSES, SIDE, SIDE, 3))
    for domain in DOMAINS.values():
        tint, contrast = rng.normal(0, 25, patterns.shape[1:]), rng.uniform(6, 12)
        for label, number in np.ndindex(CLASSES, IMAGES):
            pixels = 128 + tint + contrast * patterns[label] + rng.normal(0, 25, tint.shape)
            if not (path := root / domain / f"class-{label}" / f"{number}.ppm").exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                with atomic_write(path) as file:
                    file.write(f"P6 {SIDE} {SIDE} 255\n".encode())
                    file.write(pixels.clip(0, 255).astype(np.uint8).tobytes())
    return root


class Pixels:
    """Stands in for an encoder on the generated images, so that they need no download."""

    fingerprint = "pixels"

    def encode_cached(self, images: Images) -> Tensor:
        rows = [list(path.read_bytes()[-3 * SIDE**2 :]) for path in images.paths]
        return torch.tensor(rows) / 128 - 1
