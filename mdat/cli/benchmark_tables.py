"""The paper's benchmarks as tables, split by the protocol of the paper's scripts."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from scipy import sparse

from mdat import data
from mdat.rows import Rows
from mdat.table.names import UNLABELLED
from mdat.table.splits import Splits
from mdat.table.table import Table


def counts_table(dataset: data.Dataset, domains: Sequence[str]) -> Table:
    """An Amazon fold or an adaptation target."""
    unlabelled = {
        domain: data.Split(rows, torch.full((len(rows),), UNLABELLED))
        for domain, rows in dataset.unlabelled.items()
    }
    groups = [
        (split, domains.index(domain), part)
        for part, splits in enumerate((dataset.train, unlabelled, dataset.dev, dataset.test))
        for domain, split in splits.items()
    ]
    splits, *marks = zip(*groups, strict=True)
    domain_of, part_of = (np.repeat(mark, [len(split.rows) for split in splits]) for mark in marks)
    counts = as_matrix(Rows.join([split.rows for split in splits]), dataset.inputs)
    labels = torch.cat([split.labels for split in splits]).numpy()
    return Table((), labels, domain_of, [0, 1], list(domains), _splits(part_of), counts=counts)


def texts_table(files: Mapping[str, data.TextFiles]) -> Table:
    """FDU-MTL."""
    rows = []
    for domain, file in enumerate(files.values()):
        unlabelled = file.unlabelled, [UNLABELLED] * len(file.unlabelled)
        for part, labelled in enumerate((file.train, unlabelled, file.dev, file.test)):
            rows += [(text, label, domain, part) for text, label in zip(*labelled, strict=True)]
    texts, *marks = zip(*rows, strict=True)
    labels, domain_of, part_of = map(np.array, marks)
    return Table(texts, labels, domain_of, [0, 1], list(files), _splits(part_of))


def as_matrix(rows: Rows, features: int) -> sparse.csr_array:
    """With 32-bit indices, which liblinear needs."""
    assert rows.counts is not None
    places = rows.ids.numpy().astype(np.int32), np.asarray(rows.offsets, np.int32)
    return sparse.csr_array((rows.counts.float().numpy(), *places), (len(rows), features))


def _splits(part_of: np.ndarray) -> Splits:
    """`part_of` numbers each row's part in the order of the fields of `Splits`."""
    return Splits(*(np.flatnonzero(part_of == part) for part in range(5)))
