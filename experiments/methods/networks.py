"""The parts that the baselines share: the scripts' networks, and a batch's two halves."""

from collections.abc import Sequence

import numpy as np
from torch import Tensor

from mdat.models import SharedPrivate, SharedPrivateCNN, SharedPrivateMLP
from mdat.paper.run import Run
from mdat.paper.settings import EncoderSettings, MLPSettings
from mdat.rows import Batch, Rows, offsets_of, ranges, upload

NO_DOMAIN = ""  # has no private extractor


def shared_private(run: Run, domains: Sequence[str]) -> SharedPrivate:
    """The script's network for this kind of data, with a private extractor for `domains`."""
    s, dataset = run.settings, run.dataset
    if isinstance(s, EncoderSettings):
        return s.network(domains, dataset.classes).to(run.device)
    common = s.shared, s.private, s.dropout, dataset.classes
    if isinstance(s, MLPSettings):
        mlp = SharedPrivateMLP(domains, dataset.inputs, s.hidden, *common, sparse=not s.dense_adam)
        return mlp.to(run.device)
    text = s.vectors(dataset.corpus(), dataset.vocabulary), s.widths, s.kernels
    cnn = SharedPrivateCNN(domains, *text, *common, s.word_dropout, s.private_dropout)
    return cnn.to(run.device)


def shared_features(model: SharedPrivate, rows: Rows) -> Tensor:
    """F_s(x)."""
    return model.features(rows, {NO_DOMAIN: len(rows)})[:, : model.config["shared"]]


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
