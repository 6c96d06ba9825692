"""Chooses rows to label: every other one at random, to measure by, and the rest to learn from."""

import heapq
from collections.abc import Sequence
from typing import Any

import numpy as np

from mdat.linear.backend import LinearBackend
from mdat.linear.features import Vocabulary
from mdat.linear.sample import matrix
from mdat.linear.settings import Recipe
from mdat.model.model import Model
from mdat.table.markup import as_read
from mdat.table.splits import text_numbers

CANDIDATES = 4000  # a longer file's are drawn at random


def rows_to_label(
    model: Model, texts: Sequence[str], domains: Any, count: int, labelled: Sequence[bool]
) -> np.ndarray:
    """Up to `count` row numbers, of which `[::2]` are drawn at random.

    Copies are passed over, as are the texts of `labelled` rows and those that the model learned.
    """
    texts, done = as_read(texts, model.columns), np.array(labelled, bool)
    if isinstance(model.backend, LinearBackend):
        done |= model.backend.memory.knows(texts)
    numbers = text_numbers(texts)
    firsts = [row for row in np.unique(numbers, return_index=True)[1] if texts[row].strip()]
    order = np.random.RandomState(0).permutation(np.array(firsts, int))
    known = np.isin(numbers[order], numbers[done])
    rows = order[~known][: max(CANDIDATES, count)]
    picks = rows[:count].copy()
    if len(picks) > 1:
        # The choice ignores the random rows: if it kept away from them, they would score too low.
        rows = rows[(len(picks) + 1) // 2 :]
        some = [texts[row] for row in (*rows, *order[known][:CANDIDATES])]
        slots = model.slots([domains[row] if domains else None for row in rows])
        confidence = model.decision.confidence(model.probabilities(some[: len(rows)], slots))
        picks[::2] = picks[: len(picks[::2])].copy()
        picks[1::2] = rows[most_useful(some, confidence, len(picks) // 2)]
    return picks


def most_useful(texts: list[str], confidence: np.ndarray, count: int) -> list[int]:
    """Of the texts that have a `confidence`; those after them have labels.

    It is greedy facility location. Each pick is the text that brings the most doubtful texts
    nearest to a picked one, so picks are typical, and unlike one another and the labelled texts.
    """
    vocabulary, doubted = Vocabulary.fit(texts, Recipe(idf_power=1)), confidence[:CANDIDATES]
    x = matrix(vocabulary.entries(texts), len(vocabulary))
    likeness = (x @ x[: len(doubted)].T).toarray()
    doubt = np.sqrt(1 - doubted.clip(max=1))  # sure rows still count a little
    nearest = likeness[len(confidence) :].max(0, initial=0)

    def worth(place: int) -> float:
        return float((likeness[place] - nearest).clip(min=0) @ doubt)

    # A row's worth only falls as others are picked, so most need not be looked at again.
    queue, picked = [(-worth(place), place) for place in range(len(confidence))], list[int]()
    heapq.heapify(queue)
    while len(picked) < count:
        place = heapq.heappop(queue)[1]
        now = -worth(place)
        if queue and (now, place) > queue[0]:
            heapq.heappush(queue, (now, place))
        else:
            picked.append(place)
            nearest = np.maximum(nearest, likeness[place])
    return picked
