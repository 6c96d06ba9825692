"""The progress bar of a fit."""

from collections.abc import Iterator
from contextlib import contextmanager

from tqdm import tqdm

from mdat.model.learner import Progress


@contextmanager
def progress_bar(title: str) -> Iterator[Progress]:
    """Shown on a terminal, once a fit has taken a second."""
    shape = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
    with tqdm(total=1, desc=title, bar_format=shape, leave=False, delay=1, disable=None) as bar:
        yield lambda share: bar.update(min(share, 1 - bar.n))
