"""A user's tables as the datasets that the paper's scripts train on, and two baselines on them."""

import hashlib
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from mdat.cli.table_flags import TableParser, add_table_flags, layout_from
from mdat.data import AMAZON_FEATURES, Dataset, Split
from mdat.errors import UserError, notice, warn_of
from mdat.flags import choose, path
from mdat.paper.features import commonest_grams, count_grams, spaced
from mdat.paper.folder import Record
from mdat.paper.report import accuracies
from mdat.rows import Rows
from mdat.table.names import UNLABELLED, Value, canonical, strict_canonical
from mdat.table.reading import Sources, read_table
from mdat.table.splits import Splits, group_numbers, hold_out, text_numbers
from mdat.table.summary import describe
from mdat.table.table import Table
from mdat.text import encode, learn_vocabulary

EPOCH_ROWS = 1200  # at least, as on Amazon: a small table needs as many steps of this size
ENCODER_EPOCH_ROWS = 320  # a transformer needs fewer
MOST_MLPS = 50  # each takes about 100 MB to train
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


def table_parser(description: str | None) -> TableParser:
    parser = TableParser(description)
    parser.add_argument("--test", type=path, metavar="FILE", help="--table's test set (a tenth)")
    add_table_flags(parser)
    return parser


def load_table(script: str, args: Namespace) -> tuple[list[str], list[TableDataset]]:
    """The domains that a script's flags choose, and its one dataset or one for each target."""
    table = read_table(Sources(args.table, layout_from(args), args.test))
    if table.label_sets is not None:
        raise UserError("the paper's model takes one label a row: train.py takes several")
    notice(describe(table).rpartition("\nRows: ")[0])  # each dataset has a split of its own
    domains = named_domains("--domains", args.domains, table.all_domains) or table.all_domains
    if script == "amazon" and len(domains) > MOST_MLPS:
        raise UserError(
            f"{len(domains)} domains, and the limit is {MOST_MLPS}, as each gets a large MLP: "
            "choose some with --domains, or use train_fdu.py or train.py"
        )
    targets = [""]
    if script == "msuda":  # by default those with no labels to train on, or else each in turn
        own = np.unique(table.domain_of[table.own_rows])
        bare = np.setdiff1d(own, table.domain_of[table.labelled(table.own_rows)])
        usual = [table.all_domains[d] for d in (bare if len(bare) else own)]
        usual = [target for target in usual if target in domains]
        targets = named_domains("--target", args.target, domains) or usual or domains
    datasets = [dataset_of(table, domains, script == "fdu", args.seed, name) for name in targets]
    least = ENCODER_EPOCH_ROWS if args.encoder else 0
    return domains, [replace(dataset, least_rows=least) for dataset in datasets]


def named_domains(flag: str, given: Sequence[str] | None, domains: Sequence[str]) -> list[str]:
    """A table's domains may hold spaces and commas, so a whole name is tried first."""
    whole = {canonical(domain): domain for domain in domains}
    found = (whole.get(canonical(name)) or choose(flag, [name], domains) for name in given or ())
    chosen = {name for one in found for name in ([one] if isinstance(one, str) else one)}
    return [domain for domain in domains if domain in chosen]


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
    learnt = sorted({*table.label_of[splits.train]}, key=lambda n: strict_canonical(names[n]))
    if len(learnt) < 2:
        raise UserError(f"the rows that train{target and ' for '}{target} have one class")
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

    def by_domain(part: np.ndarray, listed: np.ndarray | None = None) -> dict[str, Split]:
        found = np.unique(table.domain_of[part if listed is None else listed])
        return {table.all_domains[d]: whole.take(part[table.domain_of[part] == d]) for d in found}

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
    """Of the classes and domains that train, and that no score covers."""
    if table.given_test and not len(splits.test):
        warn_of("--test has no labelled row of the target, so it has no score", [target])
    kinds = [("classes", table.label_of, table.all_labels)] if len(splits.test) else []
    kinds += [] if target else [("domains", table.domain_of, [*table.all_domains])]
    for what, of, names in kinds:
        absent = np.setdiff1d(of[splits.train], of[splits.test])
        warn_of(f"the scores leave out {what} with no test row", [names[n] for n in absent])


def digest(table: Table) -> str:
    """Of the rows and, as they shape the split, of which are near-copies."""
    read = [*table.texts], table.label_of.tolist(), table.domain_of.tolist(), table.given_test
    groups = group_numbers(table.texts).tolist()
    near = [] if groups == text_numbers(table.texts).tolist() else [groups]
    return hashlib.sha256(ascii([read, table.all_labels, *near]).encode()).hexdigest()


def with_baselines(run: Record, dataset: Any, tested: bool) -> Record:
    """The run with its classes' names, and the test accuracy of what it must beat.

    Those are each domain's commonest class, and tf-idf logistic regression on the pooled rows.
    """
    from sklearn.feature_extraction.text import TfidfVectorizer  # slow to import
    from sklearn.linear_model import LogisticRegression

    from mdat.report.baseline import quietly

    if not tested:
        return run | {"labels": dataset.labels}
    table, splits, labels = dataset.table, dataset.splits, dataset.label_of
    texts = np.array([spaced(text) for text in table.texts], object)
    weighting = TfidfVectorizer(token_pattern=r"\S+", ngram_range=(1, 2), sublinear_tf=True)
    x, train = weighting.fit(texts[splits.seen]).transform(texts), splits.train
    with quietly():
        fits = [LogisticRegression(C=strength, max_iter=200) for strength in (1, 10, 100)]
        answers = [fit.fit(x[train], labels[train]).predict(x) for fit in fits]
    linear = max(answers, key=lambda guess: (guess == labels)[splits.dev].mean())
    for domain, scores in run["domains"].items():
        own = table.domain_of == table.all_domains.index(domain)
        rows = splits.test[own[splits.test]]
        known = train[own[train]] if domain in dataset.train else train
        guesses = {"commonest": np.bincount(labels[known]).argmax(), "linear": linear[rows]}
        for name, guess in guesses.items():
            scores[f"{name}_accuracy"] = accuracies(guess == labels[rows])["accuracy"]
    return run | {"labels": dataset.labels}
