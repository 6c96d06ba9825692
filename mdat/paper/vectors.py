"""Word vectors: word2vec trained on the corpus and cached, or read from a user's file."""

import hashlib
import json
import re
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from copy import deepcopy
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from filelock import FileLock
from torch import Tensor
from tqdm import tqdm

from mdat.errors import UserError, notice
from mdat.rows import BLANK, Rows
from mdat.storage import atomic_write, cache_folder

# Skip-gram, in gensim's words. The size is the paper's; one worker makes the result repeatable.
SKIP_GRAM: dict[str, Any] = dict(vector_size=100, sg=1, window=10, epochs=10, sample=1e-4)
SKIP_GRAM |= dict(seed=0, workers=1)
# Two shards train side by side, on two cores or on one, and are averaged after each epoch.
WORD2VEC = SKIP_GRAM | dict(epochs=8, negative=3, alpha=0.05, shards=2)
SMALL_CORPUS = SKIP_GRAM | dict(window=5, epochs=20, sample=1e-3)  # the above skips most of a table
SLOW_TOKENS = 200_000  # from here on, each epoch gets a line with the time left


@dataclass(frozen=True)
class WordVectors:
    """Where a run's vectors come from: `file`, or word2vec on the corpus."""

    file: Path | None = None
    recipe: Mapping[str, Any] = field(default_factory=lambda: WORD2VEC)
    then: Callable[[], float] = float  # estimates the seconds that the command takes after this

    def __call__(self, corpus: Rows, vocabulary: Sequence[str]) -> Tensor:
        """A unit vector for each word, and zeros for BLANK."""
        if len(vocabulary) < 2:
            raise UserError("the training text is too small: no word is frequent enough to learn")
        if self.file:
            return read_vectors(self.file, vocabulary)
        trained = word2vec(corpus, vocabulary, self.recipe, self.then)
        return whiten(trained, corpus.ids.bincount(minlength=len(vocabulary)))

    def describe(self) -> object:
        """The setting that says which vectors a run used."""
        if not self.file:
            return {**self.recipe, "whitened": True}
        if not self.file.is_file():
            raise UserError(f"--embeddings {self.file}: no such file")
        with self.file.open("rb") as file:
            return f"file with hash {hashlib.file_digest(file, 'sha256').hexdigest()[:16]}"


def word2vec(
    corpus: Rows, vocabulary: Sequence[str], recipe: Mapping = WORD2VEC, then: Callable = float
) -> Tensor:
    """(words, 100) unit vectors, trained once for each corpus and recipe."""
    key = hashlib.sha256(json.dumps([recipe, vocabulary, corpus.digest()]).encode()).hexdigest()
    path = cache_folder() / "word2vec" / f"{key[:24]}.npy"
    with ExitStack() as held:
        with suppress(OSError):  # a read-only cache takes no lock, and may have them all the same
            path.parent.mkdir(parents=True, exist_ok=True)
            held.enter_context(FileLock(path.with_suffix(".lock")))  # waits for another's result
        with suppress(OSError, ValueError, EOFError):  # absent or damaged
            return _unit_length(np.load(path))
        notice(f"Training word2vec on {len(corpus.ids):,} tokens, once; kept in {path.parent}.")
        vectors = _skip_gram(corpus, vocabulary, then, **recipe)
        try:
            with atomic_write(path) as file:
                np.save(file, vectors)
        except OSError as error:
            notice(f"Note: the vectors could not be kept, so the next run trains again: {error}")
    return _unit_length(vectors)


def whiten(vectors: Tensor, counts: Tensor) -> Tensor:
    """Unit vectors that vary as much in every direction, over words weighted by count ** 0.75.

    Most of word2vec's variance is topic and grammar. At Adam's 1e-4, the kernels are slow to
    find the faint directions that carry sentiment.
    """
    weights = counts.double() ** 0.75
    weights[BLANK] = 0
    weights /= weights.sum()
    centred = vectors.to(torch.float64, copy=True)
    centred -= weights @ centred
    variances, axes = torch.linalg.eigh(centred.T @ (centred * weights[:, None]))
    scales = (variances + 1e-4 * variances.mean() + 1e-12).rsqrt()  # few words span few directions
    table = F.normalize(centred @ (axes * scales) @ axes.T).float()
    table[BLANK] = 0
    return table


def read_vectors(path: Path, vocabulary: Sequence[str]) -> Tensor:
    """(words, dimension) unit vectors from a word2vec file, text or binary, or GloVe text.

    A word with no lower-case entry takes its first entry in another case; a word with no
    entry at all starts from a seeded random vector.
    """
    wanted, found = set(vocabulary[1:]), dict[str, np.ndarray]()
    for word, vector in _entries(path):
        if word in wanted or (word.lower() in wanted and word.lower() not in found):
            found[word.lower()] = vector
    if not found:
        raise UserError(f"{path} has a vector for none of the corpus's words")
    known = np.stack(list(found.values()))
    if not np.isfinite(known).all():
        raise UserError(f"{path} holds values that are not finite")
    notice(f"{path}: {len(found):,} of {len(wanted):,} words, {known.shape[1]} dimensions.")
    shape = len(vocabulary), known.shape[1]
    guesses = np.random.default_rng(0).normal(known.mean(0), known.std(), shape)
    return _unit_length(np.stack([found.get(w, guesses[i]) for i, w in enumerate(vocabulary)]))


def _unit_length(vectors: np.ndarray) -> Tensor:
    """Centred first: word2vec's vectors share a large component that tells no words apart."""
    table = torch.from_numpy(vectors).float()
    table = F.normalize(table - table[1:].mean(0))
    table[BLANK] = 0
    return table


def _skip_gram(corpus: Rows, vocabulary: Sequence[str], then: Callable, **options: Any) -> Any:
    from gensim.models import Word2Vec  # slow to import, and not needed with a warm cache

    words = np.array(vocabulary, dtype=object)
    order = np.random.RandomState(0).permutation(len(corpus))  # or the last domain would dominate
    rows = np.split(corpus.ids.numpy(), corpus.offsets[1:-1])
    texts = [words[rows[row][rows[row] != BLANK]].tolist() for row in order]
    shards = options.pop("shards", 1)
    first = Word2Vec(min_count=1, **options)
    first.build_vocab(texts)
    models, epochs = [first, *(deepcopy(first) for _ in range(shards - 1))], first.epochs
    rates = np.linspace(first.alpha, first.min_alpha, epochs + 1)

    def train(shard: int, epoch: int) -> None:
        own = texts[(shard + epoch) % shards :: shards]
        span = dict(start_alpha=rates[epoch], end_alpha=rates[epoch + 1])
        models[shard].train(own, total_examples=len(own), epochs=1, **span)

    slow = len(corpus.ids) >= SLOW_TOKENS
    later, started = then() if slow else 0, time.monotonic()
    with ThreadPoolExecutor(shards) as pool:
        for epoch in range(epochs):
            list(pool.map(train, range(shards), [epoch] * shards))
            for tables in zip(*((m.wv.vectors, m.syn1neg) for m in models), strict=True):
                mean = np.mean(tables, 0)
                for table in tables:
                    table[:] = mean
            if slow:
                own = (time.monotonic() - started) * (epochs / (epoch + 1) - 1)
                left = tqdm.format_interval(own + later)
                notice(f"word2vec  epoch {epoch + 1}/{epochs}  {left} left, with the training")
    return np.stack([np.zeros(first.vector_size, np.float32), *first.wv[vocabulary[1:]]])


def _entries(path: Path) -> Iterator[tuple[str, np.ndarray]]:
    """Every word in the file, with its vector. Text is read a line at a time."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        lines = ((number, line) for number, line in enumerate(file, 1) if line.strip())
        first = next(lines, (1, ""))
        fields = first[1].split()
        header = len(fields) == 2 and all(field.isdecimal() for field in fields)
        if header:  # word2vec's: the number of words, then the dimension
            first = next(lines, (2, ""))
        dimension = int(fields[1]) if header else len(fields) - 1
        if header and _parse_entry(first[1], dimension) is None:
            yield from _binary_entries(path)
            return
        count = 0
        for number, line in chain([first], lines):
            entry = _parse_entry(line, dimension)
            if entry is None:
                raise UserError(
                    f"{path}, line {number}: expected a word and its vector, as long as the "
                    "others, in UTF-8 word2vec or GloVe text (unpack an archive first)"
                )
            count += 1
            yield entry
        if header and count < int(fields[0]):
            raise UserError(f"{path} is cut short: it has {count} of its {fields[0]} words")


def _parse_entry(line: str, dimension: int) -> tuple[str, np.ndarray] | None:
    # Split from the right and at blanks only: some GloVe words hold spaces of their own.
    fields = [field for field in line.rstrip().replace("\t", " ").split(" ") if field]
    if not 0 < dimension < len(fields):
        return None
    if len(fields) > dimension + 1 and re.fullmatch(r"-?\d+\.\d+(e-?\d+)?", fields[1]):
        return None  # a longer vector, not a word with spaces
    try:
        return " ".join(fields[:-dimension]), np.array(fields[-dimension:], np.float32)
    except ValueError:
        return None


def _binary_entries(path: Path) -> Iterator[tuple[str, np.ndarray]]:
    from gensim.models import KeyedVectors

    try:
        with path.open("rb") as file:  # by descriptor, or gensim reads meaning into the name
            read = KeyedVectors.load_word2vec_format(
                file.fileno(), binary=True, unicode_errors="replace"
            )
    except (ValueError, EOFError, MemoryError):
        raise UserError(
            f"{path} starts like a word2vec file, but is cut short or damaged after its header"
        ) from None
    return zip(filter(None, read.index_to_key), read.vectors, strict=False)
