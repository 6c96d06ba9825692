"""N-grams, and their weighting."""

import math
from collections import Counter

import numpy as np
import pytest
from fitting import EVEN, table
from hypothesis import given
from hypothesis import strategies as st

from mdat.linear import hashing
from mdat.linear.features import Vocabulary
from mdat.linear.sample import matrix
from mdat.linear.settings import DEFAULT, Recipe

VOCABULARY = Vocabulary.fit(["ab ba 好 a b", "ab ba 好 a b", "b好b!"], DEFAULT)


@pytest.mark.parametrize(
    "words", [["ab", "ba", "ab", "ba", "abcde"], ["好", "用", "好", "😀", "!"]]
)
def test_ngrams_are_words_pairs_triples_gaps_and_pieces_of_words(words):
    grams = Counter(tuple(words[i : i + n]) for n in (1, 2, 3) for i in range(len(words) - n + 1))
    grams.update((a, "...", b) for i, a in enumerate(words) for b in words[i + 2 : i + 4])
    for word in (f" {word} " for word in words):
        grams.update(word[i : i + n] for n in (2, 3, 4, 5) for i in range(len(word) - n + 1))
    _, hashes = hashing.ngrams([f" {' '.join(words)} "], True)
    assert sorted(Counter(hashes.tolist()).values()) == sorted(grams.values())


def test_features_are_sublinear_counts_at_a_length_that_includes_unknown_words():
    recipe = Recipe(shapes=(1, 0, 0, 0, 0), idf_power=1)
    vocabulary = Vocabulary.fit(["a b", "a", "a"], recipe)
    a, rare = 1 + math.log(2), 1 + math.log(4 / 2)
    (entries,) = vocabulary.entries(["a a b new"])
    length = math.hypot(a, rare, rare)
    assert sorted(entries.values) == pytest.approx(sorted([a / length, rare / length]), abs=1e-3)


@given(st.lists(st.text("ab 好!\n\0\ud800", max_size=12), min_size=1, max_size=6))
def test_a_texts_features_do_not_depend_on_its_neighbours_or_its_case(texts):
    def dense(texts):
        return matrix(VOCABULARY.entries(texts), len(VOCABULARY)).toarray()

    assert np.allclose(dense(texts), np.vstack([dense([text.upper()]) for text in texts]))


def test_the_commonest_ngrams_are_kept():
    vocabulary = Vocabulary.fit([*"xyyzzz"], Recipe(shapes=(1, 0, 0, 0, 0), ngrams=2))
    assert next(vocabulary.entries([*"xyz"])).rows.tolist() in ([1, 2], [2, 1])


def test_hashes_do_not_depend_on_the_width_of_numpys_default_integer(monkeypatch):
    def features(texts):
        vocabulary = Vocabulary.fit(texts, DEFAULT)
        return matrix(vocabulary.entries(texts), len(vocabulary)).toarray()

    texts = table(EVEN, 100)[0]
    wide, arange = features(texts), np.arange
    monkeypatch.setattr(np, "arange", lambda *a, dtype=np.int32: arange(*a, dtype=dtype))
    assert np.array_equal(wide, features(texts))
