"""A user's tables as the datasets that the paper's scripts train on."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from mdat.corpora.tokens import encode, learn_vocabulary
from mdat.data import AMAZON_FEATURES, Dataset, Split
from mdat.errors import UserError, notice, warn_of
from mdat.fast.rows import Rows
from mdat.files.columns import Layout
from mdat.files.examples import read_examples
from mdat.names import UNLABELLED, Value, strict_canonical
from mdat.paper.features import commonest_grams, count_grams, spaced
from mdat.recipe.splits import Splits, hold_out

EPOCH_ROWS = 1200  # at least, as on Amazon: a small table needs as many steps of this size
TARGET_TEST = 3  # one in this many of a target's labelled rows is for the test


@dataclass(frozen=True, kw_only=True)
class TableDataset(Dataset):
    """With what the baselines and the saved model need."""

    table: "Table"
    splits: Splits
    labels: list[Value]  # the classes' names
    label_of: np.ndarray

    def steps_per_epoch(self, batch_size: int) -> int:
        """An epoch is one pass over the largest domain's training rows."""
        return -(-max(EPOCH_ROWS, *(len(s.rows) for s in self.train.values())) // batch_size)


class Table:
    """The rows of some files, then those of a test file. Says what it read."""

    def __init__(self, files: Sequence[Path], layout: Layout, test: Path | None) -> None:
        self.examples = examples = read_examples(files, layout)
        self.columns, self.header = examples.remembered(layout), not layout.no_header
        own = len(examples.texts)
        if test:
            examples.read_test(test, layout)
        notice(examples.describe())
        self.domains = [str(name) for name in examples.domain_names.usual()]
        self.domain_of, self.label_of = np.array(examples.domains), np.array(examples.labels)
        self.given = np.arange(len(examples.texts)) >= own  # the test file's rows

    def usual_targets(self) -> list[str]:
        """The domains with no labels to train on or, if there are none, every domain."""
        labelled = set(self.domain_of[(self.label_of != UNLABELLED) & ~self.given])
        own = np.unique(self.domain_of[~self.given])
        return [self.domains[d] for d in [d for d in own if d not in labelled] or own]

    def dataset(
        self,
        domains: Sequence[str],
        text: bool,
        seed: int,
        target: str = "",
        rows: Rows | None = None,
    ) -> Dataset:
        """As token ids with `text`, or else as counts, unless the features are given as `rows`.

        No label of `target` shapes the training.
        """
        splits = self._split(domains, seed, target)
        self._warn_of_gaps(splits, target)
        texts, names = self.examples.texts, self.examples.label_names.usual()
        learnt = sorted(
            set(self.label_of[splits.train]), key=lambda label: strict_canonical(names[label])
        )
        if len(learnt) < 2:
            raise UserError(f"the rows that train{f' for {target}' * bool(target)} have one class")
        numbers = {label: number for number, label in enumerate(learnt)}
        label_of = np.array([numbers.get(label, -1) for label in self.label_of])  # -1 is an error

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
        whole = Split(rows, torch.from_numpy(label_of))

        def by_domain(part: np.ndarray, listed: np.ndarray | None = None) -> dict[str, Split]:
            found = np.unique(self.domain_of[part if listed is None else listed])
            return {self.domains[d]: whole.take(part[self.domain_of[part] == d]) for d in found}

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
        return TableDataset(*parts, self.digest(), *sizes, table=self, label_of=label_of, **own)

    def _split(self, domains: Sequence[str], seed: int, target: str) -> Splits:
        """`hold_out`, of the rows in `domains`. A target gives the whole test set, and no label."""
        used = np.isin(self.domain_of, [self.domains.index(name) for name in domains])
        labels, test = self.label_of.copy(), self.given & used
        if target:
            own = self.domain_of == self.domains.index(target)
            used &= own | ~self.given
            scored = np.flatnonzero(own & (labels != UNLABELLED) & (self.given == self.given.any()))
            step = 1 if self.given.any() else TARGET_TEST
            test = np.isin(
                np.arange(len(own)), np.random.RandomState(seed).permutation(scored)[::step]
            )
            used &= test | ~self.given
            sources = labels[used & ~own & (labels != UNLABELLED)]
            if not len(sources):
                raise UserError(f"adaptation to {target} needs another domain, with labels")
            # Labels are numbered as they were met, in the target's rows too: number them afresh.
            fresh = {label: number for number, label in enumerate(dict.fromkeys(sources))}
            labels = np.array([fresh.get(label, UNLABELLED) for label in labels])
            labels[own] = np.where(test[own], 0, UNLABELLED)
        order = np.concatenate([np.flatnonzero(used & ~test), np.flatnonzero(test)])
        texts = [self.examples.texts[row] for row in order]
        found = hold_out(texts, labels[order], self.domain_of[order], seed, int(test.sum()))
        splits = Splits(*(order[part] for part in vars(found).values()))
        if target and not test.any():  # nothing to score, so the sources' test rows may train
            train = np.concatenate([splits.train, splits.test])
            splits = replace(splits, train=train, test=splits.test[:0])
        notice(f"For {target}. " * bool(target) + splits.describe())
        return splits

    def _warn_of_gaps(self, splits: Splits, target: str) -> None:
        """Of the classes and domains that only the training rows have, or only the test rows."""

        def only(part: np.ndarray, other: np.ndarray, of: np.ndarray, names: Sequence) -> list:
            return [names[number] for number in np.setdiff1d(of[part], of[other])]

        train, test = splits.train, splits.test
        labels = self.label_of, self.examples.label_names.usual()
        domains = self.domain_of, self.domains
        if len(test):
            warn_of(
                "the scores say nothing of classes with no test row", only(train, test, *labels)
            )
            warn_of("classes with no training row count as errors", only(test, train, *labels))
        elif self.given.any():
            warn_of("--test has no labelled row of the target, so it has no score", [target])
        if not target:
            warn_of("the scores leave out domains with no test row", only(train, test, *domains))
            what = "domains with no labels to train on are scored from the shared features alone"
            warn_of(what, only(test, train, *domains))

    def digest(self) -> str:
        examples = self.examples
        read = examples.texts, examples.labels, examples.domains, self.given.sum().item()
        return hashlib.sha256(ascii([read, examples.label_names.usual()]).encode()).hexdigest()
