"""Documents of different lengths, stored without padding, and batches of them."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor

BLANK = 0  # the id of padding and of unknown words; its vector is zero


@dataclass(frozen=True)
class Rows:
    """Row r is `ids[offsets[r]:offsets[r + 1]]`: its tokens in order, or its features."""

    ids: Tensor  # (entries,)
    offsets: np.ndarray  # (rows + 1,); stays on the host, so slicing never waits for a GPU
    counts: Tensor | None = None  # (entries,), in a bag of features
    vectors: Tensor | None = None  # (words, dimension), which `ids` index, in embedded text
    texts: np.ndarray | None = None  # (rows,) strings, where the data has them

    @staticmethod
    def from_lists(
        ids: Sequence[Sequence[int] | np.ndarray],
        counts: Sequence[Sequence[float] | np.ndarray] | None = None,
    ) -> "Rows":
        """One list of ids per row and, for bags of features, one list of counts."""

        def flat(lists: Sequence[Any], dtype: type) -> Tensor:
            return torch.from_numpy(np.concatenate([np.asarray(x, dtype) for x in lists or [()]]))

        values = None if counts is None else flat(counts, np.float32)
        return Rows(flat(ids, np.int64), offsets_of([len(row) for row in ids]), values)

    @staticmethod
    def from_texts(texts: Sequence[str]) -> "Rows":
        """Rows with no ids, for an extractor that reads `texts`."""
        return Rows.from_lists([()] * len(texts)).with_texts(texts)

    def with_texts(self, texts: Sequence[str]) -> "Rows":
        return replace(self, texts=np.array(texts, object))

    @staticmethod
    def join(parts: Sequence["Rows"]) -> "Rows":
        """The rows of every part, in order."""
        counts = [part.counts for part in parts if part.counts is not None]
        texts = [part.texts for part in parts if part.texts is not None]
        return Rows(
            torch.cat([part.ids for part in parts]),
            offsets_of(np.concatenate([part.lengths for part in parts])),
            torch.cat(counts) if counts else None,
            texts=np.concatenate(texts) if len(texts) == len(parts) else None,
        )

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)

    @property
    def owners(self) -> np.ndarray:
        """(entries,): each one's row."""
        return np.arange(len(self)).repeat(self.lengths)

    def dense(self, features: int) -> Tensor:
        """Bags of features as a (rows, features) matrix of counts."""
        assert self.counts is not None
        zeros = self.counts.new_zeros(len(self), features)
        owners = upload(self.owners, self.ids.device)
        return zeros.index_put((owners, self.ids), self.counts, accumulate=True)

    def padded(self) -> tuple[Tensor, Tensor]:
        """Text as (rows, time) ids, and where it is padding. An empty row is one BLANK."""
        time = torch.arange(self.lengths.max(initial=1), device=self.ids.device)
        past = time >= upload(self.lengths, self.ids.device)[:, None]
        ids = self.ids.new_full(past.shape, BLANK).masked_scatter(~past, self.ids)
        return ids, past & (time > 0)

    def span(self, start: int, stop: int) -> "Rows":
        """Rows `start` to `stop`, without copying."""
        offsets = self.offsets[start : stop + 1]
        entries = slice(offsets[0], offsets[-1])
        return self._select(slice(start, stop), entries, offsets - offsets[0])

    def split(self, sizes: Iterable[int]) -> list["Rows"]:
        """Runs of this many rows in turn, without copying."""
        return [self.span(start, stop) for start, stop in pairwise(offsets_of([*sizes]))]

    def batches(self, rows: int, entries: int) -> Iterator["Rows"]:
        """Runs of at most so many rows and entries. A longer row is a run of its own."""
        start = 0
        while start < len(self):
            fitting = int(self.offsets.searchsorted(self.offsets[start] + entries, "right")) - 1
            yield (part := self.span(start, min(max(fitting, start + 1), start + rows)))
            start += len(part)

    def take(self, index: np.ndarray) -> "Rows":
        """The rows that `index` numbers, in its order."""
        starts = self.offsets[index]
        lengths = self.offsets[index + 1] - starts
        entries = upload(ranges(starts, lengths), self.ids.device)
        return self._select(index, entries, offsets_of(lengths))

    def digest(self) -> str:
        """A hash that changes with any id, count or row boundary."""
        digest = hashlib.sha256(self.offsets.tobytes())
        for entries in (self.ids, self.counts):
            if entries is not None:
                digest.update(entries.contiguous().numpy().data)
        return digest.hexdigest()

    def to(self, device: torch.device) -> "Rows":
        counts = None if self.counts is None else upload(self.counts, device)
        return replace(self, ids=upload(self.ids, device), counts=counts)

    def _select(
        self, rows: slice | np.ndarray, entries: slice | Tensor, offsets: np.ndarray
    ) -> "Rows":
        counts = None if self.counts is None else self.counts[entries]
        texts = None if self.texts is None else self.texts[rows]
        return Rows(self.ids[entries], offsets, counts, self.vectors, texts)


@dataclass(frozen=True)
class Batch:
    """One step's rows, domain after domain."""

    rows: Rows
    sizes: dict[str, int]  # how many rows each domain has, in the rows' order
    labels: Tensor  # (rows,); -100 where there is none
    domains: Tensor  # (rows,); positions in `sizes`
    guesses: Tensor | None = None  # (rows, classes), from a teacher; zero on labelled rows


def upload(values: np.ndarray | Tensor, device: torch.device) -> Tensor:
    """The values on `device`. They reach a GPU through pinned memory, so that nothing waits."""
    tensor = torch.as_tensor(values)
    if tensor.is_cpu and device.type == "cuda":
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


def offsets_of(lengths: Sequence[int] | np.ndarray) -> np.ndarray:
    """Where runs of these lengths start when laid end to end, and where the last one ends."""
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """`arange(start, start + length)` for every pair, end to end."""
    offsets = offsets_of(lengths)
    return np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], lengths)
