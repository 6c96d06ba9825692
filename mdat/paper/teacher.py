"""`--semi-supervised`: once an epoch, the averaged model guesses the unlabelled rows' classes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch

from mdat.data import Dataset
from mdat.fast.layers import drop
from mdat.losses import UNLABELLED, balanced_guesses
from mdat.rows import Batch, Rows, upload

HIDDEN_WORDS = 0.5  # the share of a row's words that the student does not see
SHARED_ALONE = ""  # a domain with no private extractor


def taught(teacher: Any, dataset: Dataset, batches: Sequence[Batch]) -> list[Batch]:
    """An epoch's batches, with guesses for their unlabelled rows, which lose some words."""
    first, device = batches[0], batches[0].labels.device
    bare = first.labels.cpu() == UNLABELLED  # the same places in every batch
    guesses = torch.zeros(len(batches), len(bare), dataset.classes, device=device)
    for number, domain in enumerate(first.sizes):
        (places,) = torch.where(bare & (first.domains.cpu() == number))
        rows = Rows.join([batch.rows.take(places.numpy()) for batch in batches])
        # A domain with no labels is taken to have its classes in the others' shares.
        known = [dataset.train[domain]] if domain in dataset.train else dataset.train.values()
        counts = torch.cat([split.labels for split in known]).bincount(minlength=dataset.classes)
        views = [domain, SHARED_ALONE] if domain in teacher.domains else [domain]
        answers = torch.stack([teacher.predict(rows, view) for view in views]).mean(0)
        found = balanced_guesses(answers, (counts / counts.sum()).to(device))
        guesses[:, places] = found.unflatten(0, (len(batches), -1))

    def thinned(rows: Rows) -> Rows:
        if rows.counts is None:  # the CNN drops words itself, and more would break its phrases
            return rows
        guessed = upload(bare.numpy().repeat(rows.lengths), device)
        return replace(rows, counts=drop(rows.counts, HIDDEN_WORDS).where(guessed, rows.counts))

    pairs = zip(batches, guesses, strict=True)
    return [replace(batch, rows=thinned(batch.rows), guesses=own) for batch, own in pairs]
