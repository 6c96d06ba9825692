"""Where a text's n-grams stand, and why a model gives the answer that it does."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from mdat.names import normalise
from mdat.recipe import hashing
from mdat.recipe.spans import spans

# Accents, ligatures, a sharp s, Korean letters that merge, half-width kana, and odd spaces.
AWKWARD = (
    "ae\u0301\u0323 \ufb01\xdf\u0130\u1100\u1161\u11a8\uff76\uff9e\xa8\xa0\t\u2019\u4e2d\xbd.A"
)
TEXTS = st.text(AWKWARD, max_size=20) | st.text(max_size=20)


@settings(max_examples=150, deadline=None, derandomize=True)
@given(TEXTS)
def test_each_ngram_is_found_again_in_its_span(text):
    found = spans(text, characters=True)
    assert np.array_equal(found.hashes, hashing.ngrams([f" {normalise(text)} "], True)[1])
    for item, value in enumerate(found.hashes):
        part = normalise(text[slice(*found.span(item))])
        assert value in hashing.ngrams([f" {part} "], True)[1]


def test_a_phrase_is_spelled_as_the_user_wrote_it():
    found = spans("  NOT \t so\xa0\ufb01ne, Cafe\u0301")
    phrases = [found.phrase(item) for item in range(len(found.hashes))]
    assert phrases[:6] == ["NOT", "so", "\ufb01ne", ",", "Cafe\u0301", "NOT \t so"]
    assert "NOT ... \ufb01ne" in phrases
