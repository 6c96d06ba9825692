"""`--semi-supervised`: once an epoch, the averaged model guesses the unlabelled rows' classes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch

from mdat.data import Dataset
from mdat.fast.layers import drop
from mdat.losses import UNLABELLED, balanced_guesses, weighted_guesses
from mdat.rows import BLANK, Batch, Rows, upload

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
        answers, guess = teacher.predict(rows, domain), balanced_guesses
        if domain in teacher.domains:  # a second view
            answers = (answers + teacher.predict(rows, SHARED_ALONE)) / 2
        known = [*dataset.train.values()]  # a target is taken to have the sources' shares
        if domain in dataset.train:
            known, guess = [dataset.train[domain]], weighted_guesses
        counts = torch.cat([split.labels for split in known]).bincount(minlength=dataset.classes)
        found = guess(answers, (counts / counts.sum()).to(device))
        guesses[:, places] = found.unflatten(0, (len(batches), -1))

    def thinned(rows: Rows) -> Rows:
        kept = drop(torch.ones(len(rows.ids), device=device), HIDDEN_WORDS)
        kept = kept.where(upload(bare.numpy().repeat(rows.lengths), device), 1.0)
        if rows.counts is None:
            return replace(rows, ids=rows.ids.masked_fill(kept == 0, BLANK))
        return replace(rows, counts=rows.counts * kept)

    pairs = zip(batches, guesses, strict=True)
    return [replace(batch, rows=thinned(batch.rows), guesses=own) for batch, own in pairs]
