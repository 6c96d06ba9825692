"""Fits the n-gram model, tunes an encoder once, and weighs the two on rows that neither saw."""

from copy import deepcopy
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
from scipy import optimize, special

from mdat.encoder.heads import Heads
from mdat.encoder.tuned_backend import TunedBackend, opinions
from mdat.encoder.tuning import Tuning, tune
from mdat.errors import UserError
from mdat.linear.fit import LinearLearner
from mdat.model.learner import ALONE, Context
from mdat.model.model import Model, Training
from mdat.table.splits import text_numbers
from mdat.table.table import Table

USUAL_WEIGHT, PULL = 0.5, 2.0  # each opinion's weight is drawn to the first, as a few rows would


@dataclass(frozen=True)
class TunedLearner:
    linear: LinearLearner = field(default_factory=LinearLearner)
    tuning: Tuning = field(default_factory=Tuning)
    needs_dev = False
    prompted = True

    @property
    def settings(self) -> dict[str, Any]:
        return self.linear.settings | {"tuning": asdict(self.tuning)}

    def fit(self, table: Table, rows: np.ndarray, context: Context = ALONE) -> Model:
        if not context.encoder:
            raise UserError("fine-tuning needs an encoder: name one")
        labelled, tuning = table.labelled(rows), self.tuning
        texts = text_numbers(table.inputs(labelled))
        count, classes = len(np.unique(texts)), len(np.unique(table.label_of[labelled]))
        if count < (least := max(tuning.least_texts, tuning.least_per_class * classes)):
            frozen = self.linear.fit(table, rows, context)
            note = f"The encoder stays frozen: tuning takes {least} labelled texts, not {count}."
            notes = [note, *frozen.training.notes]
            return replace(frozen, training=replace(frozen.training, notes=notes))

        seed = self.linear.recipe.seed if context.seed is None else context.seed
        counting = self.linear.fit(table, rows, Context(seed))
        held, encoder = hold_back(table, labelled, texts, tuning, seed), deepcopy(context.encoder)
        own = replace(context, seed=seed, encoder=encoder)
        network, history = tune(table, labelled[~held], labelled[held], tuning, own)

        heads, judges = Heads.of(network, counting.known_domains), labelled[held]
        slots = counting.slots(table.domain_names(judges), quiet=True)
        logits = heads.scores(encoder.encode(table.inputs(judges)), slots)
        assert counting.training.held_out is not None
        found, truth = opinions(counting.training.held_out[held], logits), table.label_of[judges]
        row_weights = np.ones(len(judges)) if table.weights is None else table.weights[judges]
        weights = weigh(found, truth, row_weights / row_weights.mean())

        scores = {"ngrams": found[..., 0], "encoder": logits, "joined": found @ weights}
        right = {k: round(100 * float(np.mean(s.argmax(1) == truth)), 2) for k, s in scores.items()}
        record = {"solver": "tuned encoder", "held_rows": len(judges), "held_accuracy": right}
        record["weights"] = dict(zip(scores, weights.tolist(), strict=False))
        notes = [
            *["Of the n-grams alone:"] * bool(counting.training.notes),
            *(f"  {note}" for note in counting.training.notes),
            f"The encoder was tuned on {len(labelled) - len(judges)} labelled rows. On the other "
            f"{len(judges)}, it scores {right['encoder']:.1f} and the n-grams {right['ngrams']:.1f}"
            f"; those rows set their weights, {weights[1]:.2f} and {weights[0]:.2f}.",
            "A tuned model has no expected accuracy for a new domain, and its confidence there is "
            "not calibrated: that would take a tuning for each hidden domain.",
        ]
        backend = TunedBackend(counting.backend, encoder, heads, weights)
        names = counting.labels, counting.domains, counting.unlabelled_domains
        training = Training(history | record, notes)
        return Model(backend, *names, table.columns, table.header, training=training)


def hold_back(
    table: Table, rows: np.ndarray, texts: np.ndarray, tuning: Tuning, seed: int
) -> np.ndarray:
    """True for an even share of each class's `texts`, by domain. Copies go one way."""
    firsts = np.random.RandomState(seed).permutation(np.unique(texts, return_index=True)[1])
    firsts = firsts[np.lexsort((table.domain_of[rows[firsts]], table.label_of[rows[firsts]]))]
    step = max(round(1 / tuning.held_share), -(-len(firsts) // tuning.most_held))
    return np.isin(texts, texts[firsts[step // 2 :: step]])


def weigh(found: np.ndarray, truth: np.ndarray, row_weights: np.ndarray) -> np.ndarray:
    """The weights of (rows, classes, opinions) with the least log loss, which calibrates them."""

    def loss(weights: np.ndarray) -> float:
        chances = special.log_softmax(found @ weights, 1)[np.arange(len(truth)), truth]
        return -row_weights @ chances + PULL * np.square(weights - USUAL_WEIGHT).sum()

    start = np.full(found.shape[2], USUAL_WEIGHT)
    return optimize.minimize(loss, start, bounds=[(0, None)] * len(start)).x.astype(np.float32)
