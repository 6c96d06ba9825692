"""Which rows are held out."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mdat.errors import UserError
from mdat.table.splits import hold_out

row = st.tuples(st.integers(0, 80), st.sampled_from([0, 1, 2, -100]), st.integers(0, 2))


@given(st.lists(row, max_size=100), st.integers(0, 9), st.sampled_from([0, 10]))
def test_every_row_goes_one_way_and_no_text_is_on_two_sides(extra, seed, given_test):
    rows = [*extra, *((100 + i, i % 2, 0) for i in range(40)), *extra[:5], (1, 0, 0)]
    ids, labels, domains = map(np.array, zip(*rows, strict=True))
    texts = ["A " * i + "B" if n % 2 else "a  " * i + "b " for n, i in enumerate(ids)]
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
