"""A user's tables, read and split: what `train.py` trains on, unless it runs a benchmark."""

import hashlib
from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from mdat.commands.table_flags import layout_from
from mdat.errors import UserError
from mdat.files.examples import read_examples, sample_examples
from mdat.losses import UNLABELLED
from mdat.pretrained.encode import Encoder
from mdat.recipe.ngrams import Ngrams
from mdat.recipe.splits import hold_out
from mdat.recipe.task import Task, text_task


class Corpus:
    """The rows that the flags name, and their splits. Prints what it read."""

    def __init__(self, args: Namespace) -> None:
        layout = layout_from(args)
        self.examples = sample_examples() if args.sample else read_examples(args.files, layout)
        examples, own = self.examples, len(self.examples.texts)
        print(examples.describe())
        # Labels and domains that only a test file has are numbered after these.
        self.labels = examples.label_names.usual()
        self.domains = [str(name) for name in examples.domain_names.usual()]
        self.columns, self.header = dict(examples.columns), not args.no_header
        self.columns |= {"domain": ""} if args.no_domain else {}
        if args.test:
            self._add_test(args.test, args)
        self.scored_domains = self.domains + [
            str(name) for name in examples.domain_names.usual()[len(self.domains) :]
        ]
        self.label_of, self.domain_of = np.array(examples.labels), np.array(examples.domains)
        given = len(examples.texts) - own
        self.splits = hold_out(examples.texts, self.label_of, self.domain_of, args.seed, given)
        print(self.splits.describe(), flush=True)
        if len(set(self.label_of[self.splits.train])) < 2:
            raise UserError("without the rows that repeat a test text, one class is left to learn")
        self.trained = np.unique(self.domain_of[self.splits.train])  # the domains with labels

    def _add_test(self, path: Path, args: Namespace) -> None:
        examples = self.examples
        own, notes = len(examples.texts), len(examples.notes)
        domain = self.domains[0] if len(self.domains) == 1 else path.stem
        examples.read(path, replace(layout_from(args), trained=self.columns), domain).require(
            "label"
        )
        if set(examples.labels[own:]) == {UNLABELLED}:
            raise UserError(f"{path}: no row has a label, so it cannot be the test set")
        print("\n".join(examples.notes[notes:]))
        if new := examples.label_names.usual()[len(self.labels) :]:
            print(f"  labels that training lacks, which count as errors: {new}")
        if new := examples.domain_names.usual()[len(self.domains) :]:
            print(f"  domains that training lacks, which get the shared features alone: {new}")

    def description(self) -> dict[str, Any]:
        """What a saved model remembers of its table."""
        domains = [self.domains[number] for number in self.trained]
        return {
            "labels": self.labels,
            "domains": domains,
            "unlabelled_domains": [name for name in self.domains if name not in domains],
            "columns": self.columns,
            "header": self.header,
        }

    def digest(self) -> str:
        """A hash of everything that was read, whatever the files are called."""
        digest = hashlib.sha256(ascii([self.labels, self.domains, len(self.splits.test)]).encode())
        examples = self.examples
        for row in zip(examples.texts, examples.labels, examples.domains, strict=True):
            digest.update(ascii(row).encode())
        return digest.hexdigest()[:16]

    def task(self, encoder: Encoder | None) -> tuple[Task, Ngrams]:
        texts, classes = self.examples.texts, len(self.labels)
        return text_task(texts, self.label_of, self.domain_of, self.splits, classes, encoder)
