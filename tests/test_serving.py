"""The fast ways to a linear model's scores give what the plain sum of its terms gives."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mdat.recipe import weights
from mdat.recipe.features import Entries
from mdat.recipe.linear import Linear
from mdat.recipe.weights import Table


def random_linear(random, features, slots, classes):
    """Some keys have a weight for every class, some for few, and some for none."""

    def table(keys):
        key, label = np.nonzero(random.rand(keys, classes) < random.rand(keys, 1) ** 6)
        return Table.of(key, label, random.randn(len(key)))

    encoded = np.zeros((classes, 0), "f"), np.zeros((slots, classes, 0), "f")
    rest = random.rand(slots).astype("f"), random.randn(slots, classes).astype("f")
    return Linear(table(features), table(features * slots), *encoded, *rest)


@given(st.integers(0, 999), st.sampled_from([2, 5, 70, 300]), st.integers(1, 60), st.booleans())
def test_scores_are_the_sum_of_the_terms(seed, classes, features, direct):
    random = np.random.RandomState(seed)
    linear, slots = random_linear(random, features, 3, classes), random.randint(3, size=7)
    columns, rows = np.nonzero(random.rand(features, 7) < random.rand(7) * 1.2 - 0.2)
    entries = Entries(7, rows, columns, random.rand(len(rows)).astype("f"))
    expected = linear.bias[slots].astype(float)
    for owners, labels, amounts in linear.terms(entries, slots):
        np.add.at(expected, (rows[owners], labels), amounts)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(weights, "DIRECT", weights.DIRECT * direct)
        assert np.allclose(linear.scores(entries, slots, np.zeros((7, 0))), expected, atol=1e-5)
