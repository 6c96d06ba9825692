"""Chooses the rows that are most worth a label: those that stand for many rows in doubt.

It is greedy facility location. Each pick is the text that brings the most doubtful texts nearest
to a picked one, so picks are typical, and unlike one another and the rows that have labels.
"""

import heapq
from collections.abc import Sequence
from typing import Any

import numpy as np

from mdat.linear.backend import LinearBackend
from mdat.linear.features import Vocabulary
from mdat.linear.sample import matrix
from mdat.linear.settings import Recipe
from mdat.model.model import Model
from mdat.table.copies import text_hash
from mdat.table.splits import text_numbers

CANDIDATES = 4000  # a longer file's are drawn at random
FEATURES = Recipe(idf_power=1)


def rows_to_label(
    model: Model, texts: list[str], domains: Any, count: int, labelled: Sequence[bool]
) -> np.ndarray:
    """`choose_rows`, by the model's confidence. Texts that its updates had need no label either."""
    done = np.array(labelled, bool)
    if isinstance(model.backend, LinearBackend) and len(model.backend.added):
        done |= np.isin(np.array([*map(text_hash, texts)], np.uint64), model.backend.added[:, 0])
    return choose_rows(texts, model.predict(texts, domains)[1].max(1, initial=0), done, count)


def choose_rows(
    texts: Sequence[str], confidence: np.ndarray, labelled: np.ndarray, count: int
) -> np.ndarray:
    """Up to `count` row numbers, the most useful first. `labelled` marks those that need none."""
    numbers = text_numbers(texts)
    firsts = np.unique(numbers, return_index=True)[1]
    firsts = np.array([row for row in firsts if texts[row].strip()], int)
    firsts = np.random.RandomState(0).permutation(firsts)
    done = np.isin(numbers[firsts], numbers[labelled])
    rows, known = firsts[~done][: max(CANDIDATES, count)], firsts[done][:CANDIDATES]
    if not len(rows):
        return np.zeros(0, int)
    some = [texts[row] for row in (*rows, *known)]
    vocabulary = Vocabulary.fit(some, FEATURES)
    x = matrix(vocabulary.entries(some), len(vocabulary))
    # (candidates and labelled rows, the candidates that they may stand for)
    likeness = (x @ x[: min(len(rows), CANDIDATES)].T).toarray()
    doubt = np.sqrt(1 - confidence[rows[:CANDIDATES]].clip(max=1))  # sure rows still count a little
    nearest = likeness[len(rows) :].max(0, initial=0)

    def worth(place: int) -> float:
        return float((likeness[place] - nearest).clip(min=0) @ doubt)

    # A row's worth only falls as others are picked, so most need not be looked at again.
    queue, picked = [(-worth(place), place) for place in range(len(rows))], list[int]()
    heapq.heapify(queue)
    while queue and len(picked) < count:
        place = heapq.heappop(queue)[1]
        now = -worth(place)
        if queue and (now, place) > queue[0]:
            heapq.heappush(queue, (now, place))
        else:
            picked.append(place)
            nearest = np.maximum(nearest, likeness[place])
    return rows[picked]
