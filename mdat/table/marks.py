"""Tells a mark for no label, such as -1 or None, from a class of that name.

A mark's rows are a mixture of the classes, so their texts cannot be told from the others'.
"""

import shlex
from collections.abc import Sequence

import numpy as np

from mdat.table.findings import LABELS_AS_IS, Ambiguous, Given
from mdat.table.labels import LIKELY_MARK, POSSIBLE_MARK
from mdat.table.names import Value, canonical
from mdat.table.splits import group_numbers

SAMPLED = 1000  # rows of each side
WEAKEST = 0.15  # a class's correlation; less is a drift between labelled rows and the others


def find_marks(given: Given, known: Sequence[Value]) -> list[Value]:
    """The labels that mean none. `known` ones are classes, as is each of only two."""
    labels = given.labels[: given.own]
    names = {name: canonical(name) for name in [*{*labels}, *known] if name is not None}
    signed = {mark for mark, beside in (("-", "+"), ("-1", "-2")) if beside in names.values()}
    doubted = [label for label, name in names.items() if POSSIBLE_MARK.fullmatch(name)]
    doubted = sorted((d for d in doubted if d not in known and names[d] not in signed), key=str)
    if not doubted or len(names) < 3:
        return []
    label_of, marks = np.array([names.get(label, "") for label in labels], object), []
    domain_of = np.unique([*map(str, given.domains[: given.own])], return_inverse=True)[1]
    if len({*zip(domain_of, label_of, strict=True)}) == domain_of.max() + 1:  # a file a class
        domain_of *= 0
    sure = ~np.isin(label_of, ["", *(names.get(each, "") for each in doubted)])
    kinds, counts = np.unique(label_of[sure], return_counts=True)
    commonest = np.isin(label_of, kinds[np.argsort(counts)[-1:]])
    for label in doubted:
        own = label_of == names[label]
        apart, error = _told_apart(given.texts, own, sure if sure.any() else ~own, domain_of)
        mark = f"--unlabelled={shlex.quote(str(label))}", f"unlabelled={label!r}"
        if apart > max(2.5 * error, WEAKEST):
            given.say(f"{label!r} is a class, as its texts stand apart", ("if it is none", *mark))
            continue
        # Chance is no evidence, unless as many rows of a true class would have stood out.
        if not LIKELY_MARK.fullmatch(names[label]):
            usual, _ = _told_apart(given.texts, commonest, sure & ~commonest, domain_of)
            if usual < 3 * max(apart, error):
                fact = f"the texts do not tell whether {label!r}, on {own.sum()} rows, is a class"
                raise Ambiguous(fact, ("if it marks no label", *mark), LABELS_AS_IS)
        given.say(f"Read as no label, as its texts show no class: {label!r}", LABELS_AS_IS)
        marks.append(label)
    return marks


def _told_apart(
    texts: Sequence[str], these: np.ndarray, others: np.ndarray, domains: np.ndarray
) -> tuple[float, float]:
    """How a held-out guess at a row's side correlates with it, inside domains; and its error."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import Ridge
    from sklearn.model_selection import cross_val_predict

    random, size = np.random.RandomState(0), min(2 * these.sum(), 2 * others.sum(), SAMPLED)
    sides = [random.permutation(np.flatnonzero(side))[:size] for side in (these, others)]
    rows = random.permutation(np.concatenate(sides))
    rows = rows[np.sort(np.unique(group_numbers([texts[n] for n in rows]), return_index=True)[1])]
    shares = np.bincount(domains[rows], these[rows]) / np.bincount(domains[rows]).clip(min=1)
    side = these[rows] - shares[domains[rows]]
    rows, side = rows[side != 0], side[side != 0]  # a domain with one side tells nothing
    if len(rows) < 10:
        return 0.0, 1.0
    ngrams = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 4), sublinear_tf=True)
    features = ngrams.fit_transform([texts[row][:500] for row in rows])
    guess = cross_val_predict(Ridge(fit_intercept=False), features, side, cv=10)
    lengths = np.linalg.norm(guess) * np.linalg.norm(side)
    # The folds' guesses share their training rows, which doubles the variance.
    return float(guess @ side / (lengths or 1)), (2 / len(rows)) ** 0.5
