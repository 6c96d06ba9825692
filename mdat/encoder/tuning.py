"""Tunes the paper's model, with its transformer, on a table's labelled rows."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F

from mdat.encoder.network import DROPOUT, HEAD_RATE, PASSES, PRIVATE_DROPOUT, SharedPrivateEncoder
from mdat.fast.optimizers import Adam, descend
from mdat.losses import soft_label_loss
from mdat.model.learner import Context
from mdat.paper.epochs import Epochs
from mdat.paper.folder import Folder
from mdat.paper.pace import paced
from mdat.paper.results import Record
from mdat.rows import Rows, upload
from mdat.table.table import Table

SORTED = 25  # batches are cut from runs of this many batches' rows, sorted by length


@dataclass(frozen=True)
class Tuning:
    """The sizes are the paper's. The rest are our choices, and were not searched for."""

    shared: int = 128
    private: int = 64
    dropout: float = DROPOUT
    private_dropout: float = PRIVATE_DROPOUT
    head_rate: float = HEAD_RATE
    batch_size: int = 16
    passes: int = PASSES  # over the rows; more, if these would not make `least_steps`
    least_steps: int = 120
    held_share: float = 0.1  # of the labelled texts, which weigh the encoder against the n-grams
    most_held: int = 2000
    # With fewer different labelled texts than either of these, the encoder stays frozen.
    least_texts: int = 200
    least_per_class: int = 20


def tune(
    table: Table, rows: np.ndarray, held: np.ndarray, tuning: Tuning, context: Context
) -> tuple[SharedPrivateEncoder, Record]:
    """The last epoch's network, and its history. `context.encoder` is tuned in place.

    This is Algorithm 1 at alpha 0, which needs neither C' nor unlabelled rows. A batch holds
    rows of like length, whatever their domains, so that a step's cost does not grow with those.
    """
    assert context.encoder
    seed, device, classes = context.seed or 0, torch.device(context.device), len(table.labels)
    torch.manual_seed(seed)
    domains = [*dict.fromkeys(table.domain_names(rows))]
    sizes = tuning.shared, tuning.private, tuning.dropout, classes, tuning.private_dropout
    network = SharedPrivateEncoder(domains, context.encoder, *sizes).to(device)
    transformer, optimizer = network.transformer, Adam(network.parameters(), tuning.head_rate)
    lengths = np.array([len(ids) for ids in transformer.reader.ids(table.inputs(rows))])
    weights = np.ones(len(table)) if table.weights is None else table.weights
    weights = (weights / weights[rows].mean()).astype(np.float32)

    def batches(steps: range) -> Iterator[np.ndarray]:
        for places in like_lengths(lengths, tuning.batch_size, seed, steps.start):
            yield rows[places]

    def logits(part: np.ndarray) -> torch.Tensor:
        """`part` is in the order of its domains."""
        numbers, counts = np.unique(table.domain_of[part], return_counts=True)
        own = {table.domains[n]: int(count) for n, count in zip(numbers, counts, strict=True)}
        return network(Rows.from_texts(table.inputs(part)), own)

    def by_domain(part: np.ndarray) -> np.ndarray:
        return part[np.argsort(table.domain_of[part], kind="stable")]

    @torch.no_grad()
    def accuracy() -> float:
        network.eval()
        guesses = logits(by_domain(held)).argmax(1).cpu().numpy()
        return 100 * float(np.mean(guesses == table.label_of[by_domain(held)]))

    length = -(-len(rows) // tuning.batch_size)
    epochs = max(tuning.passes, -(-tuning.least_steps // length))
    run = Epochs(context.name, seed, epochs, device, context.checkpoints or Folder(None, {}))
    steps = run.iterate(length, batches, accuracy, network, optimizer, last=1)
    for _, drawn in paced(steps, [optimizer], transformer, transformer.usual_rate):
        batch = by_domain(drawn)
        targets = F.one_hot(upload(table.label_of[batch], device), classes)
        j_c = soft_label_loss(logits(batch), targets * upload(weights[batch, None], device))
        descend(optimizer, j_c)
        run.record(j_c, torch.zeros_like(j_c))
    return network.eval(), run.history()


def like_lengths(lengths: np.ndarray, size: int, *key: int) -> list[np.ndarray]:
    """One pass over the rows, as batches in a random order. Each has rows of like length."""
    random = np.random.RandomState(key)
    order = random.permutation(len(lengths))
    order = order[np.lexsort((lengths[order], np.arange(len(order)) // (SORTED * size)))]
    return [order[start : start + size] for start in random.permutation(range(0, len(order), size))]
