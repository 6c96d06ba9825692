"""The parts that the baselines share: the scripts' networks, and a batch's two halves."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from mdat.losses import classification_loss, reverse_gradient
from mdat.models import SHARED_ALONE, SharedPrivate, SharedPrivateCNN, SharedPrivateMLP
from mdat.paper.run import Run
from mdat.paper.settings import MLPSettings
from mdat.rows import Batch, Rows, offsets_of, ranges, upload


class Ensemble(nn.ModuleList):
    """Networks that answer with the mean of their probabilities."""

    def predict(self, rows: Rows, domain: str) -> Tensor:
        networks: list = [*self]
        return torch.stack([network.predict(rows, domain) for network in networks]).mean(0)


def shared_private(run: Run, domains: Sequence[str] | None = None) -> SharedPrivate:
    """The script's network for this kind of data, with a private extractor for each of `domains`.

    By default those are the script's: the labelled domains, and in adaptation none.
    """
    s, dataset = run.settings, run.dataset
    if domains is None:
        domains = [] if dataset.target else [*dataset.train]
    common = s.shared, s.private, s.dropout, dataset.classes
    if isinstance(s, MLPSettings):
        mlp = SharedPrivateMLP(domains, dataset.inputs, s.hidden, *common, sparse=not s.dense_adam)
        return mlp.to(run.device)
    text = s.vectors(dataset.corpus(), dataset.vocabulary), s.widths, s.kernels
    cnn = SharedPrivateCNN(domains, *text, *common, s.word_dropout, s.private_dropout)
    return cnn.to(run.device)


def shared_only(run: Run) -> SharedPrivate:
    return shared_private(run, [])


def domain_game(critic: nn.Module, shared: Tensor, batch: Batch, weight: float) -> Tensor:
    """The critic's loss at naming each row's domain. The features ascend it, times `weight`."""
    guesses = critic(reverse_gradient(shared, weight))
    return classification_loss(guesses, batch.domains, batch.domains)


def shared_features(model: SharedPrivate, rows: Rows) -> Tensor:
    """F_s(x)."""
    return model.features(rows, {SHARED_ALONE: len(rows)})[:, : model.config["shared"]]


def halves(batch: Batch, size: int) -> tuple[Batch, Batch]:
    """The labelled and the unlabelled rows of one of `data.Batches`: `size` from each domain."""
    bounds = offsets_of(list(batch.sizes.values()))
    starts = {d: start for d, start in zip(batch.sizes, bounds, strict=False)}

    def part(starts: dict[str, int]) -> Batch:
        index = ranges(np.array([*starts.values()]), np.full(len(starts), size))
        on_device = upload(index, batch.labels.device)
        labels, domains = batch.labels[on_device], batch.domains[on_device]
        return Batch(batch.rows.take(index), dict.fromkeys(starts, size), labels, domains)

    labelled = {d: start for d, start in starts.items() if batch.sizes[d] > size}
    return part(labelled), part({d: start + batch.sizes[d] - size for d, start in starts.items()})
