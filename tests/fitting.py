"""Generated tables, and the default model fitted to them."""

import random

import numpy as np

from mdat.linear.fit import LinearLearner
from mdat.linear.settings import DEFAULT, Recipe
from mdat.model.learner import Context
from mdat.report import scores
from mdat.table.table import Table

WORDS = Recipe(shapes=(1, 0, 0, 0, 0))  # the generated words' order and letters mean nothing
EVEN = {"a": [1, 1], "b": [1, 1]}


def fit(texts, labels, domains=None, weights=None, recipe=DEFAULT, encoder=None):
    table = Table.of(texts, labels, domains, weights)
    return LinearLearner(recipe).fit(table, table.seen, Context(encoder=encoder))


def table(shares, rows=200, seed=0, sure=0.75, meaning=lambda domain, label: label, words=12):
    """For each domain, rows with these class shares. A word is its class's with chance `sure`."""
    rng, found = random.Random(seed), []
    for domain, weights in shares.items():
        classes = range(len(weights))
        for label in rng.choices(classes, weights, k=rows):
            sides = [label if rng.random() < sure else rng.choice(classes) for _ in range(4)]
            cues = [f"c{meaning(domain, side)}w{rng.randrange(words)}" for side in sides]
            found.append((" ".join(cues), label, domain))
    return [list(column) for column in zip(*found, strict=True)]


def predicted(model, rows):
    return np.array(model.predict(rows[0], rows[2])[0])


def accuracy(model, rows):
    return scores.accuracy(np.array(rows[1]), predicted(model, rows))


def joined(*tables):
    return [[value for part in column for value in part] for column in zip(*tables, strict=True)]


def unlabelled(rows):
    return [rows[0], [None] * len(rows[0]), rows[2]]
