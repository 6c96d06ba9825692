"""Rows that repeat one another. A copy is no new evidence, so a text counts once in its domain."""

import hashlib
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from mdat.table.names import UNLABELLED, canonical, normalise
from mdat.table.splits import text_numbers
from mdat.table.table import Table


class Distinct(NamedTuple):
    """The first row of each text, domain and label."""

    rows: np.ndarray
    weights: np.ndarray  # where a text's copies disagree, each label gets its share of them
    texts: np.ndarray  # equal for near-copies, whatever their domains or labels
    places: np.ndarray  # for each row that was given, where its first is among `rows`


def merge_copies(table: Table, rows: np.ndarray) -> Distinct:
    if table.counts is None:
        texts = text_numbers(table.inputs(rows))
    else:  # equal counts, and in practice no others, have equal sums under random weights
        sums = table.counts[rows] @ np.random.RandomState(0).rand(table.counts.shape[1])
        texts = np.unique(sums, return_inverse=True)[1]
    labels, in_domain = table.label_of[rows], texts * len(table.all_domains) + table.domain_of[rows]
    group = _numbered(2 * in_domain + (labels == UNLABELLED))
    if table.label_sets is not None:
        packed = np.packbits(table.label_sets[rows], axis=1)
        labels = np.unique(packed, axis=0, return_inverse=True)[1].ravel()
    places = _numbered(group * (labels.max(initial=0) + 1) + labels.clip(min=0))
    firsts = np.unique(places, return_index=True)[1]
    weights = np.ones(len(rows)) if table.weights is None else table.weights[rows]
    weights = np.bincount(places, weights) / np.bincount(group)[group[firsts]]
    near = _numbered(table.groups_of(rows[firsts])) if table.counts is None else texts[firsts]
    return Distinct(rows[firsts], weights, near, places)


def scored_once(table: Table, split: str) -> Table:
    """With only the first of equal rows in `split`, or in each round. The others are set aside."""

    def firsts(rows: np.ndarray) -> np.ndarray:
        return merge_copies(table, rows).rows if len(rows) else rows

    if table.rounds:
        return replace(table, rounds=[r._replace(scored=firsts(r.scored)) for r in table.rounds])
    rows = getattr(table.splits, split)
    kept = firsts(rows)
    unused = np.union1d(table.splits.unused, np.setdiff1d(rows, kept))
    return replace(table, splits=replace(table.splits, **{split: kept}, unused=unused))


def text_hash(text: str) -> int:
    """Copies have one hash. Model folders hold these, so it must not change."""
    content = normalise(text).encode(errors="surrogatepass")
    return int.from_bytes(hashlib.blake2b(content, digest_size=8).digest())


def row_hashes(table: Table, rows: np.ndarray) -> np.ndarray:
    """(labelled rows, 2): the hash of each one's text, and of that with its domain and label."""
    hashes, labels = [], table.all_labels
    for row, domain in zip(rows, table.domain_names(rows), strict=True):
        text, label = table.texts[row], labels[table.label_of[row]]
        if table.label_sets is not None:
            label = "\1".join(sorted(map(canonical, compress(labels, table.label_sets[row]))))
        whole = f"{canonical(domain)}\0{canonical(label)}\0{text}"
        hashes.append((text_hash(text), text_hash(whole)))
    return np.array(hashes, np.uint64).reshape(-1, 2)


def _numbered(keys: np.ndarray) -> np.ndarray:
    """Numbers the different keys in the order that they are met."""
    _, firsts, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(firsts))[inverse]
