"""`--semi-supervised`: each epoch, the averaged network and a linear model guess the classes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch

from mdat.fast.layers import drop
from mdat.losses import UNLABELLED, sharpened_guesses
from mdat.models import SHARED_ALONE
from mdat.paper.bayes import Regression
from mdat.rows import Batch, Rows, upload

LINEAR_SHARE = 0.75  # of the answers
HIDDEN_WORDS = 0.5  # the share of a bag's words that the student does not see


def taught(
    network: Any, linear: Regression | None, classes: int, batches: Sequence[Batch]
) -> list[Batch]:
    """An epoch's batches, with guesses for their unlabelled rows, whose bags lose some words."""
    first, device = batches[0], batches[0].labels.device
    bare = first.labels.cpu() == UNLABELLED  # the same places in every batch
    guesses = torch.zeros(len(batches), len(bare), classes, device=device)
    for number, domain in enumerate(first.sizes):
        (places,) = torch.where(bare & (first.domains.cpu() == number))
        rows = Rows.join([batch.rows.take(places.numpy()) for batch in batches])
        answers = network.predict(rows, domain)
        if domain in network.domains:  # with its private extractor, and without
            answers = (answers + network.predict(rows, SHARED_ALONE)) / 2
        if linear:
            answers = answers.lerp(linear.predict(rows, domain).to(device), LINEAR_SHARE)
        guesses[:, places] = sharpened_guesses(answers).unflatten(0, (len(batches), -1))

    def thinned(rows: Rows) -> Rows:
        if rows.counts is None:  # a convolution needs its words' neighbours
            return rows
        hidden = upload(bare.numpy().repeat(rows.lengths), device)
        return replace(rows, counts=drop(rows.counts, HIDDEN_WORDS).where(hidden, rows.counts))

    pairs = zip(batches, guesses, strict=True)
    return [replace(batch, rows=thinned(batch.rows), guesses=own) for batch, own in pairs]
