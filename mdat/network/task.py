"""What the network trains on: rows as features, with their labels and splits, drawn in batches."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from mdat.data import shuffled
from mdat.encoder.encode import Encoder
from mdat.errors import UserError
from mdat.network.count_model import UNSEEN, CountModel, Inputs
from mdat.network.ngrams import Ngrams
from mdat.paper.epochs import Epochs
from mdat.rows import Rows, upload
from mdat.table.splits import Splits

WORD_NGRAMS, CHARACTER_NGRAMS = 1 << 19, 1 << 17  # at most
LONG_TEXT = 300  # characters; where the median text is longer, character n-grams add only time
VOCABULARY_ROWS = 100_000  # a larger table's n-grams are chosen from a sample of this size
EVEN_CLASSES = 1.25  # largest over smallest; beyond it, self-training only feeds the largest


@dataclass(frozen=True)
class Task:
    """Feature rows with their labels and splits: all that training needs."""

    inputs: Inputs
    labels: np.ndarray
    domain_of: np.ndarray  # unlike `inputs.domains`, it tells the unlabelled domains apart
    splits: Splits
    guessed: np.ndarray  # the unlabelled rows that batches draw on
    classes: int
    kinds: np.ndarray  # 0 or 1 for each feature; each kind is scaled to unit length by itself

    def dev_accuracy(self, model: CountModel) -> float:
        rows = self.splits.dev
        return 100 * float(np.mean(model.predict(self.inputs, rows).argmax(1) == self.labels[rows]))

    def batches(
        self, sizes: tuple[int, int], guesses: np.ndarray, run: Epochs, steps: range
    ) -> Iterator[tuple[Inputs, Tensor, Tensor]]:
        """Each step's rows, their labels, and their `guesses`, which are zero on labelled rows.

        `sizes` is the number of labelled rows in a step, and of unlabelled ones.
        """

        def draw(rows: int, size: int, key: int) -> np.ndarray:
            order = shuffled(max(rows, 1), steps.start * size, steps.stop * size, run.seed, key)
            return order.reshape(len(steps), size)

        orders = draw(len(self.splits.train), sizes[0], 0), draw(len(self.guessed), sizes[1], 1)
        for labelled, guessed in zip(*orders, strict=True):
            rows = np.concatenate([self.splits.train[labelled], self.guessed[guessed]])
            soft = np.pad(guesses[guessed], ((len(labelled), 0), (0, 0))).astype(np.float32)
            labels, targets = (upload(part, run.device) for part in (self.labels[rows], soft))
            yield self.inputs.take(rows).to(run.device), labels, targets


def count_task(
    counts: Rows,
    kinds: np.ndarray,
    labels: np.ndarray,
    domain_of: np.ndarray,
    splits: Splits,
    classes: int,
) -> Task:
    """Each domain with labels gets a private extractor, in the order of the domains' numbers."""
    trained = np.unique(domain_of[splits.train])
    private = np.full(domain_of.max() + 1, UNSEEN)
    private[trained] = np.arange(len(trained))
    inputs = Inputs(counts, torch.from_numpy(private[domain_of]), torch.empty(len(counts), 0))
    # A domain with labels of its own gains from guessed ones only where there are too few
    # features for the model to learn its guesses by heart.
    guessed = splits.unlabelled
    if len(guessed) < len(kinds):
        guessed = guessed[private[domain_of[guessed]] == UNSEEN]
    sizes = np.bincount(labels[splits.train], minlength=classes)
    if sizes.max() > EVEN_CLASSES * sizes.min():
        guessed = guessed[:0]
    return Task(inputs, labels, domain_of, splits, guessed, classes, kinds)


def text_task(
    texts: Sequence[str],
    labels: np.ndarray,
    domain_of: np.ndarray,
    splits: Splits,
    classes: int,
    encoder: Encoder | None,
) -> tuple[Task, Ngrams]:
    """Texts as features. No development or test row has a say in which n-grams count."""
    seen = [texts[row] for row in np.random.RandomState(0).permutation(splits.seen)]
    short = bool(np.median([len(text) for text in seen]) <= LONG_TEXT)
    ngrams = Ngrams.fit(seen[:VOCABULARY_ROWS], WORD_NGRAMS, CHARACTER_NGRAMS if short else 0)
    if not len(ngrams.hashes):
        raise UserError("the texts hold no words")
    task = count_task(ngrams.count(texts), ngrams.kinds, labels, domain_of, splits, classes)
    if encoder:
        rows = np.concatenate([splits.train, task.guessed, splits.dev, splits.test])
        vectors = encoder.encode_cached([texts[row] for row in rows])
        encoded = vectors.new_zeros(len(texts), vectors.shape[1])
        encoded[rows] = vectors
        task = replace(task, inputs=replace(task.inputs, encoded=encoded))
    return task, ngrams
