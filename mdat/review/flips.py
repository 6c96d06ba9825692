"""Finds the phrases that point to one class in one domain, and to another class in another.

It counts labelled texts, and asks no model. A phrase leans to a class in a domain when most of the
texts that hold it there have that class, and Fisher's exact test tells that share from the class's
share of the whole domain. A flip needs two such leanings, between classes that both domains have,
and the same test must tell the two domains apart.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mdat.names import normalise
from mdat.recipe import hashing

FEWEST = 4  # texts behind each leaning
FALSE = 0.1  # the share of chance findings that Benjamini and Hochberg's rule allows, at each step
CHARACTERS = 8_000_000  # a larger table is sampled
LENGTHS = 2, 1, 3  # in words; of phrases in the same texts, the earlier length is shown
SHOWN, COMPARED = 30, 600  # flips


class Leaning(NamedTuple):
    domain: int
    label: int
    agreeing: int  # of the texts that hold the phrase
    texts: int
    usual: float  # the class's share of the domain


class Flip(NamedTuple):
    phrase: str
    sides: tuple[Leaning, Leaning]


class Flips(NamedTuple):
    found: list[Flip]  # the surest first
    texts: int  # that were counted
    possible: bool  # whether any two domains have two classes in common


def find_flips(texts: Sequence[str], labels: np.ndarray, domains: np.ndarray) -> Flips:
    """Every row has a label. Copies of a row count once."""
    present = np.zeros((domains.max() + 1, labels.max() + 1), np.float32)
    present[domains, labels] = 1
    if np.triu(present @ present.T, 1).max() < 2:
        return Flips([], 0, False)
    texts, rows = _different(texts, labels, domains)
    labels, domains = labels[rows], domains[rows]
    sizes = np.zeros(present.shape, np.int64)
    np.add.at(sizes, (domains, labels), 1)

    text, hashes, places = _phrases(texts)
    _, first, phrase = np.unique(hashes, return_index=True, return_inverse=True)
    holders = np.unique(phrase * len(texts) + text, return_counts=True)[0]  # counting is faster
    phrase, text = np.divmod(holders, len(texts))
    numbers, leanings, chance, tests = _leanings(phrase, domains[text], labels[text], sizes)
    pairs = _opposed(numbers, leanings, chance, tests, sizes)
    pairs.sort(key=lambda pair: (pair[0], places[first[pair[1]], 2]))

    found, covered, whole = [], set[int](), "".join(f" {text} " for text in texts)
    shares = sizes / np.maximum(sizes.sum(1, keepdims=True), 1)
    for _, number, *sides in pairs[:COMPARED]:
        start, end, _ = places[first[number]]
        words = whole[start:end].strip()
        own = text[slice(*np.searchsorted(phrase, [number, number + 1]))]
        a, b = (Leaning(d, c, k, n, shares[d, c]) for d, c, k, n in leanings[sides].tolist())
        behind = [set(own[domains[own] == side.domain].tolist()) for side in (a, b)]
        # "fast" and "it runs fast" add nothing once "runs fast" is listed.
        if any(map(str.isalnum, words)) and any(len(s & covered) < len(s) / 2 for s in behind):
            found.append(Flip(words, (a, b)))
            covered.update(*behind)
    return Flips(found[:SHOWN], len(texts), True)


def _different(
    texts: Sequence[str], labels: np.ndarray, domains: np.ndarray
) -> tuple[list[str], list[int]]:
    """The normalised texts that are counted, and their rows."""
    kept, size = dict[tuple[str, int, int], int](), 0
    for row in np.random.RandomState(0).permutation(len(texts)).tolist():
        kept.setdefault((normalise(texts[row]), labels[row], domains[row]), row)
        if (size := size + len(texts[row])) > CHARACTERS:
            break
    return [text for text, *_ in kept], list(kept.values())


def _phrases(texts: list[str]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each occurrence: its text, its hash, and its start, end and place in `LENGTHS`."""
    codes, row = hashing.code_points([f" {text} " for text in texts])
    words, starts = hashing.word_hashes(codes)
    row, ends, parts = row[starts], np.append(starts[1:], len(codes)), []
    for rank, length in enumerate(LENGTHS):
        first = np.flatnonzero(row[length - 1 :] == row[: len(row[length - 1 :])])
        hashes = words[first]
        for later in range(1, length):
            hashes = hashing.mix(hashes) + words[first + later]
        places = np.stack([starts[first], ends[first + length - 1], first * 0 + rank], 1)
        parts.append((row[first], hashes, places.astype(np.int32)))
    text, hashes, places = map(np.concatenate, zip(*parts, strict=True))
    return text, hashes, places


def _leanings(
    phrase: np.ndarray, domain: np.ndarray, label: np.ndarray, sizes: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """For each phrase and domain with a majority, in the phrases' order: the phrase; the domain,
    class, agreeing texts and texts; the p-value; and in how many domains the phrase was tested."""
    cells, agreeing = np.unique(
        (phrase * len(sizes) + domain) * sizes.shape[1] + label, return_counts=True
    )
    pair, label = np.divmod(cells, sizes.shape[1])
    pairs, owner = np.unique(pair, return_inverse=True)
    held = np.bincount(owner, agreeing).astype(np.int64)
    tests = np.bincount(pairs // len(sizes), held >= FEWEST)
    phrase, domain = np.divmod(pair, len(sizes))
    kept = (agreeing >= FEWEST) & (2 * agreeing > held[owner]) & (tests[phrase] > 1)
    phrase, domain, label, agreeing, held = (
        v[kept] for v in (phrase, domain, label, agreeing, held[owner])
    )
    chance = upper_tail(agreeing, held, sizes[domain, label], sizes.sum(1)[domain])
    return phrase, np.stack([domain, label, agreeing, held], 1), chance, tests


def upper_tail(k: np.ndarray, drawn: np.ndarray, good: np.ndarray, total: np.ndarray) -> np.ndarray:
    """A close upper bound on the chance of at least `k` good items among those drawn.

    The hypergeometric terms fall ever faster, so a geometric series bounds their sum.
    """
    logs = np.append(0, np.log(np.arange(1, total.max(initial=0) + 1)).cumsum())

    def ways(n: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        return logs[n] - logs[chosen] - logs[n - chosen]

    first = np.exp(ways(good, k) + ways(total - good, drawn - k) - ways(total, drawn))
    ratio = (good - k) * (drawn - k) / ((k + 1) * (total - good - drawn + k + 1))
    return np.where(ratio < 1, np.minimum(first / np.maximum(1 - ratio, 1e-12), 1), 1)


def _opposed(
    phrase: np.ndarray,
    leanings: np.ndarray,
    chance: np.ndarray,
    tests: np.ndarray,
    sizes: np.ndarray,
) -> list[tuple[float, int, int, int]]:
    """Each flip's p-value, its phrase, and its two leanings.

    First the phrases that lean anywhere are chosen, and then, of those, the ones that lean another
    way elsewhere. So a phrase that tells in one domain, and not in the rest, is no flip.
    """
    order = np.lexsort((chance, phrase))
    starts = np.flatnonzero(np.diff(phrase[order], prepend=-1))
    ends, best = np.append(starts[1:], len(order)), order[starts]
    classes = (sizes > 0).sum(1)[leanings[:, 0]]
    leaning = _discoveries(
        chance[best] * tests[phrase[best]] * classes[best], int(np.sum(tests > 1))
    )
    pairs = []
    for start, end in zip(starts[leaning], ends[leaning], strict=True):
        a, others = order[start], order[start + 1 : end]
        (domain, label), (places, rivals) = leanings[a, :2], leanings[others, :2].T
        opposed = (rivals != label) & (sizes[domain, rivals] > 0) & (sizes[places, label] > 0)
        pairs += [(a, b) for b in others[opposed][:1]]
    a, b = np.array(pairs, np.int64).reshape(-1, 2).T
    agreeing, held, tried = *leanings[:, 2:].T, tests[phrase[a]]
    apart = upper_tail(agreeing[b], held[b], agreeing[b] + held[a] - agreeing[a], held[a] + held[b])
    adjusted = np.maximum(chance[b] * (classes[b] - 1), apart * tried) * (tried - 1)
    found = _discoveries(adjusted, len(leaning))
    return list(zip(*(v[found].tolist() for v in (adjusted, phrase[a], a, b)), strict=True))


def _discoveries(chance: np.ndarray, tests: int) -> np.ndarray:
    """Benjamini and Hochberg's rule. Tests with no item in `chance` count as having failed."""
    order = np.argsort(chance)
    passed = np.flatnonzero(chance[order] * tests <= FALSE * np.arange(1, len(order) + 1))
    return order[: passed.max(initial=-1) + 1]
