"""N-gram counts, their weighting, the held-out rows and the scores."""

from collections import Counter

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import TfidfTransformer
from torch.testing import assert_close

from mdat.errors import UserError
from mdat.linear import hashing
from mdat.network.count_model import UNSEEN, PrivateLayers, Weighting
from mdat.network.ngrams import Ngrams
from mdat.report.scores import macro_f1
from mdat.rows import Rows
from mdat.table.splits import hold_out


def counts_by_kind(text):
    vocabulary = Ngrams.fit([text, text], 10_000, 10_000)
    rows = vocabulary.count([text])
    kinds = vocabulary.kinds[rows.ids]
    return [sorted(rows.counts[kinds == kind].tolist()) for kind in (0, 1)]


@pytest.mark.parametrize(
    "words",
    [
        ["ab", "ba", "ab", "ba"],
        ["好", "用", "好", "😀", "ok"],
        ["don", "'", "t", "!", "!"],
        ["हिन्दी"],
    ],
)
def test_words_and_character_ngrams_are_counted_in_any_script(words):
    text = " ".join(words) if words[0] == "ab" else "".join(words)
    padded = f" {text} "
    characters = Counter(padded[i : i + n] for n in (3, 4, 5) for i in range(len(padded) - n + 1))
    grams = Counter(tuple(words[i : i + n]) for n in (1, 2, 3) for i in range(len(words) - n + 1))
    grams.update((a, "...", b) for i, a in enumerate(words) for b in words[i + 2 : i + 4])
    assert counts_by_kind(text) == [sorted(grams.values()), sorted(characters.values())]


def test_a_pair_with_a_gap_is_one_ngram_whatever_fills_the_gap():
    vocabulary = Ngrams.fit(["not very good"], 100, 0)
    texts = ["not x good", "not x y good", "not x y z good", "not good", "good x not"]
    assert vocabulary.count(texts).lengths.tolist() == [3, 3, 2, 2, 2]


def test_the_baselines_ngrams_are_words_and_pairs_alone():
    assert Ngrams.fit(["a b c d"], 100, 0, plain=True).count(["a b c d"]).lengths == [4 + 3]


VOCABULARY = Ngrams.fit(["ab ba 好 a b", "ab ba 好 a b", "b好b!"], 100, 100)


@given(st.lists(st.text("ab 好!\n\0\ud800", max_size=12), max_size=6))
def test_a_texts_counts_do_not_depend_on_its_neighbours_or_its_case(texts):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(hashing, "BATCH_CHARACTERS", 20)
        together = VOCABULARY.count(texts)
    assert len(together) == len(texts)
    for row, text in enumerate(texts):
        assert together.span(row, row + 1).digest() == VOCABULARY.count([text.upper()]).digest()


def test_the_commonest_ngrams_are_kept():
    vocabulary = Ngrams.fit(["x", "y", "y", "z", "z", "z"], words=2, characters=2)
    words = [vocabulary.count([text]).ids.tolist() for text in "zyx"]
    assert [sum(vocabulary.kinds[ids] == 0) for ids in words] == [1, 1, 0]


def test_weighting_of_ready_made_counts_is_sublinear_tf_idf():
    dense = np.random.default_rng(0).poisson(0.7, (9, 6)) * (np.arange(9) != 4)[:, None]
    rows = Rows.from_lists([row.nonzero()[0] for row in dense], [row[row > 0] for row in dense])
    weighting = Weighting(6)
    weighting.fit(rows, np.arange(7))
    expected = TfidfTransformer(sublinear_tf=True).fit(dense[:7]).transform(dense).toarray()
    assert weighting(rows).counts.tolist() == pytest.approx(expected[dense > 0], abs=1e-6)


def test_a_features_scale_is_its_log_count_ratio_between_two_classes():
    rows = Rows.from_lists([[0, 1], [0, 1], [0, 2], [0, 3]], [[1, 1]] * 4)
    weighting = Weighting(4)
    weighting.favour_telling(rows, np.arange(4), np.array([1, 1, 0, 0]))
    assert (weighting.scales - 0.1).exp().tolist() == pytest.approx([1, 3 / 1, 2 / 1, 2 / 1])


def test_private_layers_equal_one_layer_for_each_domain():
    layers = PrivateLayers(domains=2, inputs=3, outputs=4, dropout=0)
    for parameter in layers.parameters():
        parameter.data.normal_()
    dense = torch.rand(3, 5)
    outputs = layers(Rows.from_lists([range(5)] * 3, dense.tolist()), torch.tensor([1, UNSEEN, 0]))
    assert_close(outputs[0], dense[0, :3] @ layers.weight[3:] + layers.bias[1])
    assert_close(outputs[2], dense[2, :3] @ layers.weight[:3] + layers.bias[0])
    assert not outputs[1].any()


row = st.tuples(st.integers(0, 80), st.sampled_from([0, 1, 2, -100]), st.integers(0, 2))


@given(st.lists(row, max_size=100), st.integers(0, 9), st.sampled_from([0, 10]))
def test_every_row_goes_one_way_and_no_text_is_on_two_sides(extra, seed, given_test):
    rows = [*extra, *((100 + i, i % 2, 0) for i in range(40)), *extra[:5], (1, 0, 0)]
    ids, labels, domains = map(np.array, zip(*rows, strict=True))
    texts = [f"Text {i}" if n % 2 else f"text  {i} " for n, i in enumerate(ids)]
    splits = hold_out(texts, labels, domains, seed, given_test)
    every = np.concatenate([splits.seen, splits.dev, splits.test, splits.unused])
    assert sorted(every) == list(range(len(rows)))
    seen, dev, test = (set(ids[part]) for part in (splits.seen, splits.dev, splits.test))
    assert not (seen & dev or seen & test or dev & test)
    assert (labels[np.concatenate([splits.train, splits.dev, splits.test])] >= 0).all()
    if given_test:
        assert list(splits.test) == [r for r in range(len(rows))[-10:] if labels[r] >= 0]


def test_each_domain_and_class_gives_a_tenth_and_a_lone_row_trains():
    cells = [(0, 0)] * 200 + [(0, 1)] * 10 + [(1, 0)] * 100 + [(1, 1)] * 10
    cells += [(2, label) for label in range(10)]
    domains, labels = map(np.array, zip(*cells, strict=True))
    splits = hold_out(list(map(str, range(len(cells)))), labels, domains, 0)
    for part in (splits.dev, splits.test):
        assert Counter(cells[row] for row in part) == {(0, 0): 20, (0, 1): 1, (1, 0): 10, (1, 1): 1}
    with pytest.raises(UserError, match="too few"):
        hold_out(["a", "b", "a"], np.array([0, 1, 0]), np.zeros(3, int), 0)


def test_macro_f1_counts_only_the_classes_that_are_present():
    truth, guess = np.array([0, 0, 1, 1]), np.array([0, 7, 1, 1])
    assert macro_f1(truth, guess) == pytest.approx(100 * (2 / 3 + 1) / 2)
