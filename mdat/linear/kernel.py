"""Scores many texts through kernel.c, where there is a compiler. numpy gives the same scores."""

import ctypes
import os
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import numpy as np

from mdat.errors import UserError
from mdat.fast.build import built
from mdat.linear.features import Vocabulary
from mdat.linear.hashing import CHARACTERS, LONGEST, PLACES, batches, code_points, word_hashes
from mdat.linear.scorer import Linear

FEWEST = 500  # texts in a call that make it worth loading
BUCKET_SHIFT = 12
DENSE = 8  # shared weights get a dense row if they are this many, and one class in this many


def available() -> bool:
    return os.environ.get("MDAT_COMPILE") != "0" and _library() is not None


@cache
def _library() -> ctypes.CDLL | None:
    return built([Path(__file__).with_suffix(".c")])


class Kernel:
    def __init__(self, linear: Linear, vocabulary: Vocabulary) -> None:
        """Lays the model out as kernel.c describes, which checks no bounds itself."""
        (slots, classes), count = linear.bias.shape, len(vocabulary)
        self.slots, self.classes, shared, private = slots, classes, linear.shared, linear.private
        beyond = shared.classes.max(initial=0) >= classes or len(linear.sharing) != slots
        if beyond or len(vocabulary.unknown_scales) <= CHARACTERS:
            raise UserError("the model's weights are damaged: restore them, or train again")
        is_dense = shared.sizes >= max(DENSE, classes // DENSE)
        inside, rows = is_dense.repeat(shared.sizes), np.arange(is_dense.sum())
        dense = np.zeros((len(rows), classes), np.float32)
        dense[rows.repeat(shared.sizes[is_dense]), shared.classes[inside]] = shared.values[inside]
        cells, firsts = shared.classes.astype(np.int32), _starts(shared.sizes)[:-1][is_dense]
        cells[firsts], inside[firsts] = ~rows, False
        shareds = _structs(cells[~inside], shared.values[~inside].astype("f"))

        (keys, _), starts = private.index, _starts(private.sizes)
        cells = (keys % slots * classes).astype(np.int32).repeat(private.sizes) + private.classes
        privates = _structs(cells.astype(np.int32), private.values.astype("f"))
        wanted = shared.index[0][is_dense, None] * slots + np.arange(slots)
        owns = starts[np.searchsorted(keys, wanted)]

        hashes = np.append(vocabulary.hashes, 2**32 - 1).astype(np.uint32)
        runs = (
            (shared.index[0], np.where(is_dense, 1, shared.sizes)),
            (keys // slots, private.sizes),
        )
        begin = (_starts(np.bincount(owners, sizes, count)[:count]) for owners, sizes in runs)
        features = _structs(hashes, np.append(vocabulary.scales, 0).astype("f"), *begin)
        buckets = _starts(np.bincount(hashes[:-1] >> BUCKET_SHIFT, minlength=1 << 20))
        rest = vocabulary.unknown_scales.astype("f"), linear.sharing.astype("f")
        self.arrays = buckets, features, shareds, privates, dense, owns, *rest

    def ngram_scores(self, texts: Iterable[str], slots: np.ndarray) -> np.ndarray:
        """As `Linear.ngram_scores`."""
        library, scores, first = _library(), np.zeros((len(slots), self.classes), "f"), 0
        assert library
        for batch in batches(texts):
            codes, part = code_points(batch), slice(first, first + len(batch))
            words, places = word_hashes(codes)
            starts = np.cumsum([0, *map(len, batch)], dtype=np.int64)
            word_starts = np.searchsorted(places, starts).astype(np.int64)
            given = words, word_starts, codes, starts, slots[part].astype(np.int64)
            most = (len(PLACES) + LONGEST - 1) * np.diff(starts).max()  # n-grams in one text
            scratch = np.empty((3, 8 * most), np.int32)
            addresses = (a.ctypes for a in (*self.arrays, *given, *scratch, scores[part]))
            library.score(*addresses, *map(ctypes.c_int64, (len(batch), self.classes, self.slots)))
            first = part.stop
        return scores


def _structs(*fields: np.ndarray) -> np.ndarray:
    """Of four bytes each."""
    return np.column_stack([field.view(np.uint32) for field in fields])


def _starts(sizes: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], sizes.cumsum(dtype=np.int32)], dtype=np.int32)
