"""A user's tables as the datasets that the paper's scripts train on."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from mdat.data import AMAZON_FEATURES, Dataset, Split
from mdat.errors import UserError, notice, warn_of
from mdat.paper.features import commonest_grams, count_grams, spaced
from mdat.rows import Rows
from mdat.table.names import UNLABELLED, Value, strict_canonical
from mdat.table.splits import Splits, hold_out
from mdat.table.table import Table
from mdat.text import encode, learn_vocabulary

EPOCH_ROWS = 1200  # at least, as on Amazon: a small table needs as many steps of this size
TARGET_TEST = 3  # one in this many of a target's labelled rows is for the test


@dataclass(frozen=True, kw_only=True)
class TableDataset(Dataset):
    """With what the baselines and the saved model need."""

    table: Table
    splits: Splits
    labels: list[Value]  # the classes' names
    label_of: np.ndarray
    least_rows: int = 0  # of an epoch, in place of EPOCH_ROWS

    def steps_per_epoch(self, batch_size: int) -> int:
        """An epoch is one pass over the largest domain's training rows."""
        largest = max(len(split.rows) for split in self.train.values())
        return -(-max(self.least_rows or EPOCH_ROWS, largest) // batch_size)


def usual_targets(table: Table) -> list[str]:
    """The domains with no labels to train on or, if there are none, every domain."""
    labelled = set(table.domain_of[table.labelled(table.own_rows)])
    own = np.unique(table.domain_of[table.own_rows])
    return [table.all_domains[d] for d in [d for d in own if d not in labelled] or own]


def dataset_of(
    table: Table,
    domains: Sequence[str],
    text: bool,
    seed: int,
    target: str = "",
    rows: Rows | None = None,
) -> TableDataset:
    """As token ids with `text`, or else as counts, unless the features are given as `rows`.

    No label of `target` shapes the training.
    """
    splits = _split(table, domains, seed, target)
    _warn_of_gaps(table, splits, target)
    texts, names = table.texts, table.all_labels
    learnt = sorted(
        set(table.label_of[splits.train]), key=lambda label: strict_canonical(names[label])
    )
    if len(learnt) < 2:
        whose = f" for {target}" if target else ""
        raise UserError(f"the rows that train{whose} have one class")
    numbers = {label: number for number, label in enumerate(learnt)}
    label_of = np.array([numbers.get(label, -1) for label in table.label_of])  # -1 is an error

    seen = [texts[row] for row in np.sort(splits.seen)]
    if rows:
        vocabulary = [""] * (int(rows.ids.max()) + 1)
    elif text:
        vocabulary = learn_vocabulary(map(spaced, seen))[0]
        rows = encode(map(spaced, texts), vocabulary)
    else:
        vocabulary = commonest_grams(seen, AMAZON_FEATURES)
        rows = count_grams(texts, {gram: place for place, gram in enumerate(vocabulary)})
    if not vocabulary:
        raise UserError("the texts hold no words")
    whole = Split(rows.with_texts(texts), torch.from_numpy(label_of))

    domains = table.all_domains

    def by_domain(part: np.ndarray, listed: np.ndarray | None = None) -> dict[str, Split]:
        found = np.unique(table.domain_of[part if listed is None else listed])
        return {domains[d]: whole.take(part[table.domain_of[part] == d]) for d in found}

    pools = {d: split.rows for d, split in by_domain(splits.unlabelled, splits.seen).items()}
    test = by_domain(splits.test)
    if target:
        if target not in pools:
            raise UserError(f"the target {target} has no rows besides its test rows")
        pools[target] = pools.pop(target)  # it comes last, as on Amazon
        test = {target: test.get(target) or whole.take(splits.test[:0])}
    parts = by_domain(splits.train), pools, by_domain(splits.dev), test
    variant: dict[str, int | str] = {"target": target} if target else {}
    sizes = len(vocabulary), vocabulary, variant, len(learnt)
    own: dict[str, Any] = dict(splits=splits, labels=[names[label] for label in learnt])
    return TableDataset(*parts, digest(table), *sizes, table=table, label_of=label_of, **own)


def _split(table: Table, domains: Sequence[str], seed: int, target: str) -> Splits:
    """`hold_out`, of the rows in `domains`. A target gives the whole test set, and no label."""
    used = np.isin(table.domain_of, [table.all_domains.index(name) for name in domains])
    given = np.arange(len(table)) >= len(table.own_rows)  # the test file's rows
    labels, test = table.label_of.copy(), given & used
    if target:
        own = table.domain_of == table.all_domains.index(target)
        used &= own | ~given
        scored = np.flatnonzero(own & (labels != UNLABELLED) & (given == bool(table.given_test)))
        step = 1 if table.given_test else TARGET_TEST
        test = np.isin(np.arange(len(own)), np.random.RandomState(seed).permutation(scored)[::step])
        used &= test | ~given
        sources = labels[used & ~own & (labels != UNLABELLED)]
        if not len(sources):
            raise UserError(f"adaptation to {target} needs another domain, with labels")
        # Labels are numbered as they were met, in the target's rows too: number them afresh.
        fresh = {label: number for number, label in enumerate(dict.fromkeys(sources))}
        labels = np.array([fresh.get(label, UNLABELLED) for label in labels])
        labels[own] = np.where(test[own], 0, UNLABELLED)
    order = np.concatenate([np.flatnonzero(used & ~test), np.flatnonzero(test)])
    texts = [table.texts[row] for row in order]
    found = hold_out(texts, labels[order], table.domain_of[order], seed, int(test.sum()))
    splits = Splits(*(order[part] for part in vars(found).values()))
    if target and not test.any():  # nothing to score, so the sources' test rows may train
        train = np.concatenate([splits.train, splits.test])
        splits = replace(splits, train=train, test=splits.test[:0])
    notice(f"For {target}. {splits.describe()}" if target else splits.describe())
    return splits


def _warn_of_gaps(table: Table, splits: Splits, target: str) -> None:
    """Of the classes and domains that only the training rows have, or only the test rows."""

    def only(part: np.ndarray, other: np.ndarray, of: np.ndarray, names: Sequence) -> list:
        return [names[number] for number in np.setdiff1d(of[part], of[other])]

    train, test = splits.train, splits.test
    labels = table.label_of, table.all_labels
    domains = table.domain_of, table.all_domains
    if len(test):
        warn_of("the scores say nothing of classes with no test row", only(train, test, *labels))
        warn_of("classes with no training row count as errors", only(test, train, *labels))
    elif table.given_test:
        warn_of("--test has no labelled row of the target, so it has no score", [target])
    if not target:
        warn_of("the scores leave out domains with no test row", only(train, test, *domains))
        what = "domains with no labels to train on are scored from the shared features alone"
        warn_of(what, only(test, train, *domains))


def digest(table: Table) -> str:
    read = [*table.texts], table.label_of.tolist(), table.domain_of.tolist(), table.given_test
    names = table.examples.label_names.usual() if table.examples else table.all_labels
    return hashlib.sha256(ascii([read, names]).encode()).hexdigest()
