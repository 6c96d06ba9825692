"""Word vectors: word2vec trained on the corpus and cached, or read from a user's file."""

import hashlib
import json
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
import pooch
import torch
import torch.nn.functional as F
from filelock import FileLock
from torch import Tensor
from tqdm import tqdm

from mdat.errors import UserError, notice
from mdat.rows import BLANK, Rows
from mdat.storage import atomic_write, cache_folder

# Skip-gram. The size is the paper's; one worker makes the result repeatable.
WORD2VEC = dict(vector_size=100, sg=1, window=10, epochs=10, sample=1e-4, seed=0, workers=1)
SMALL_CORPUS = dict(window=5, epochs=20, sample=1e-3)  # the above would skip most of its words
SLOW_TOKENS = 200_000  # from here on, a log, which shows no bar, gets a line for each epoch


@dataclass(frozen=True)
class WordVectors:
    """Where a run's vectors come from: `file`, or word2vec on the corpus."""

    file: Path | None = None
    small: bool = False  # a user's table, and not the benchmark's millions of words

    def __call__(self, corpus: Rows, vocabulary: Sequence[str]) -> Tensor:
        return word_vectors(corpus, vocabulary, self.file, SMALL_CORPUS if self.small else {})

    def describe(self) -> object:
        found = describe_vectors(self.file)["vectors"]
        return found | SMALL_CORPUS if self.small and isinstance(found, dict) else found


def word_vectors(
    corpus: Rows, vocabulary: Sequence[str], file: Path | None = None, changes: dict | None = None
) -> Tensor:
    """A unit vector for each word, and zeros for BLANK: from `file`, or trained on `corpus`."""
    if len(vocabulary) < 2:
        raise UserError("the training text is too small: no word is frequent enough to learn")
    if file:
        return read_vectors(file, vocabulary)
    trained = word2vec(corpus, vocabulary, changes)
    return whiten(trained, corpus.ids.bincount(minlength=len(vocabulary)))


def describe_vectors(file: Path | None) -> dict[str, object]:
    """The setting that says which vectors a run used."""
    if file and not file.is_file():
        raise UserError(f"--embeddings {file}: no such file")
    trained = WORD2VEC | {"whitened": True}
    return {"vectors": f"file with hash {pooch.file_hash(str(file))[:16]}" if file else trained}


def word2vec(corpus: Rows, vocabulary: Sequence[str], changes: dict | None = None) -> Tensor:
    """(words, 100) unit vectors, trained once for each corpus and choice of settings."""
    options = WORD2VEC | (changes or {})
    key = hashlib.sha256(json.dumps([options, vocabulary, corpus.digest()]).encode()).hexdigest()
    path = cache_folder() / "word2vec" / f"{key[:24]}.npy"
    with ExitStack() as held:
        with suppress(OSError):  # a read-only cache takes no lock, and may have them all the same
            path.parent.mkdir(parents=True, exist_ok=True)
            held.enter_context(FileLock(path.with_suffix(".lock")))  # waits for another's result
        with suppress(OSError, ValueError, EOFError):  # absent or damaged
            return _unit_length(np.load(path))
        notice(f"Training word2vec on {len(corpus.ids):,} tokens, once; kept in {path.parent}.")
        vectors = _skip_gram(corpus, vocabulary, options)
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


def _skip_gram(corpus: Rows, vocabulary: Sequence[str], options: dict) -> np.ndarray:
    from gensim.models import Word2Vec  # slow to import, and not needed with a warm cache

    words = np.array(vocabulary, dtype=object)
    order = np.random.RandomState(0).permutation(len(corpus))  # or the last domain would dominate
    passes = options["epochs"] + 1  # the first pass counts the words
    ended: list[float] = []
    with tqdm(desc="word2vec", total=passes * len(corpus), leave=False, disable=None) as bar:

        class Sentences:
            def __iter__(self) -> Iterator[list[str]]:
                for row in order:
                    ids = corpus.span(row, row + 1).ids.numpy()
                    bar.update()
                    yield words[ids[ids != BLANK]].tolist()
                ended.append(time.monotonic())
                if bar.disable and len(ended) > 1 and len(corpus.ids) >= SLOW_TOKENS:
                    left = tqdm.format_interval((ended[-1] - ended[-2]) * (passes - len(ended)))
                    notice(f"word2vec  epoch {len(ended) - 1}/{passes - 1}  {left} left")

        trained = Word2Vec(Sentences(), min_count=1, **options).wv
    return np.stack([np.zeros(trained.vector_size, np.float32), *trained[vocabulary[1:]]])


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
