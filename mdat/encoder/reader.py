"""Texts as an encoder's tokens, in batches of like length. It needs no torch."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

BATCH_TOKENS = 4096  # at most, in one pass through a transformer


class Tokens(NamedTuple):
    places: list[int]  # of these texts, among those that were given
    ids: np.ndarray  # (texts, time)
    mask: np.ndarray  # 0 on padding


class Reader(NamedTuple):
    tokenizer: Any  # of the `tokenizers` library; it cuts a long text off, and does not pad
    prompt: str

    def ids(self, texts: Sequence[str]) -> list[list[int]]:
        """As `Encoder.encode` reads them."""
        tidy = (" ".join(text.encode(errors="replace").decode().split()) for text in texts)
        return [self.tokenizer.encode(self.prompt + text).ids for text in tidy]

    def batches(self, texts: Sequence[str], padding: int) -> Iterator[Tokens]:
        """Longest first. A batch ends before it would hold more than `padding` idle tokens."""
        rows = self.ids(texts)
        places: list[int] = []
        width = idle = 0
        for place in sorted(range(len(rows)), key=lambda place: -len(rows[place])):
            idle += width - len(rows[place])
            if places and (idle > padding or width * (len(places) + 1) > BATCH_TOKENS):
                yield _padded(rows, places, width)
                places = []
            if not places:
                width, idle = max(len(rows[place]), 1), 0
            places.append(place)
        if places:
            yield _padded(rows, places, width)


def _padded(rows: list[list[int]], places: list[int], width: int) -> Tokens:
    mask = np.arange(width) < np.array([[len(rows[place])] for place in places])
    ids = np.zeros(mask.shape, np.int64)
    ids[mask] = [token for place in places for token in rows[place]]
    return Tokens(places, ids, mask.astype(np.int64))
