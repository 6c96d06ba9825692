"""`--semi-supervised`: once an epoch, the averaged model guesses the unlabelled rows' classes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
import torch.nn.functional as F

from mdat.data import Dataset
from mdat.losses import UNLABELLED, balanced_guesses
from mdat.rows import BLANK, Batch, Rows, upload

HIDDEN_WORDS = 0.5  # the share of a row's words that the student does not see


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
        found = balanced_guesses(teacher.predict(rows, domain), (counts / counts.sum()).to(device))
        guesses[:, places] = found.unflatten(0, (len(batches), -1))

    def thinned(rows: Rows) -> Rows:
        kept = F.dropout(torch.ones(len(rows.ids), device=device), HIDDEN_WORDS)
        kept = kept.where(upload(bare.numpy().repeat(rows.lengths), device), 1.0)
        if rows.counts is None:
            return replace(rows, ids=rows.ids.masked_fill(kept == 0, BLANK))
        return replace(rows, counts=rows.counts * kept)

    pairs = zip(batches, guesses, strict=True)
    return [replace(batch, rows=thinned(batch.rows), guesses=own) for batch, own in pairs]
