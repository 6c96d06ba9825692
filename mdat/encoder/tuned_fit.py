"""The default model on a tuned encoder, if that beats the frozen one on rows that it never saw."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
from sklearn.metrics import f1_score

from mdat.encoder.encode import Encoder
from mdat.encoder.tuning import Tuning, tune
from mdat.errors import UserError
from mdat.linear.fit import LinearLearner
from mdat.linear.new_domains import Evidence
from mdat.model.learner import ALONE, Context
from mdat.model.model import Model
from mdat.table.table import Table


@dataclass(frozen=True)
class TunedLearner:
    linear: LinearLearner = field(default_factory=LinearLearner)
    tuning: Tuning = field(default_factory=Tuning)

    @property
    def settings(self) -> dict[str, Any]:
        return self.linear.settings | {"tuning": asdict(self.tuning)}

    def fit(self, table: Table, rows: np.ndarray, context: Context = ALONE) -> Model:
        if not (original := context.encoder):
            raise UserError("fine-tuning needs an encoder: name one")
        frozen, labelled = self.linear.fit(table, rows, context), table.labelled(rows)
        groups, tuning = table.groups_of(labelled), self.tuning
        count = len(np.unique(groups))
        if count < (least := max(tuning.least_texts, tuning.least_per_class * len(table.labels))):
            said = f"The encoder stays frozen: tuning takes {least} labelled texts, not {count}."
            return _noted(frozen, said, kept="frozen")

        seed = self.linear.recipe.seed if context.seed is None else context.seed
        held = hold_back(table, labelled, groups, tuning, seed)

        def without(hidden: Any) -> Encoder:
            """Tuned on no held row, and on no text of the domains of the `hidden` rows."""
            left_out = groups[held | np.isin(table.domain_of[labelled], table.domain_of[hidden])]
            own = labelled[~np.isin(groups, left_out)]
            return tune(original, table, own, tuning, seed, context.resume)

        context = replace(context, encoder=without([]), progress=None)
        learner = replace(self.linear, tuned_on=labelled[~held], without=without)
        tuned = replace(learner, evidence=Evidence()).fit(table, rows, context)
        metric = self.linear.recipe.metric
        ours, theirs = (_score(model, table, labelled, held, metric) for model in (tuned, frozen))
        kept = "tuned" if ours > theirs else "frozen"
        name = "micro-f1" if frozen.decision.several and metric != "macro-f1" else metric
        said = (
            f"On {held.sum()} rows held back from the tuning, {name} is {ours} with the tuned "
            f"encoder and {theirs} with the frozen one, so the {kept} one is kept."
        )
        found = {"kept": kept, "held_rows": int(held.sum()), "tuned": ours, "frozen": theirs}
        if kept == "frozen":
            return _noted(frozen, said, **found)
        if len(tuned.domains) > 1:  # now with the trials of a new domain, which tune again
            tuned = learner.fit(table, rows, context)
        # The tuned encoder knows the other rows' labels, so the frozen one speaks for those.
        own, others = (np.asarray(model.training.held_out) for model in (tuned, frozen))
        held_out, gains = np.where(held[:, None], own, others), frozen.training.gains

        def refit(rows: np.ndarray, lent: Context) -> Model:
            assert tuned.training.refit
            return tuned.training.refit(rows, replace(lent, encoder=context.encoder))

        training = replace(tuned.training, held_out=held_out, refit=refit, gains=gains)
        return _noted(replace(tuned, training=training), said, **found)


def _score(model: Model, table: Table, rows: np.ndarray, held: np.ndarray, metric: str) -> float:
    """Of the `held` ones of `rows`, from the folds. With one label a row, micro-F1 is accuracy."""
    truth = model.decision.targets(table, rows[held])
    guesses = model.decision.decide(np.asarray(model.training.held_out)[held])
    truth = truth if truth.ndim == 1 else truth[:, : len(model.labels)]
    average = "macro" if metric == "macro-f1" else "micro"
    return round(100 * float(f1_score(truth, guesses, average=average, zero_division=0)), 1)


def _noted(model: Model, note: str, **found: Any) -> Model:
    notes, record = [note, *model.training.notes], model.training.record | {"tuning": found}
    return replace(model, training=replace(model.training, notes=notes, record=record))


def hold_back(
    table: Table, rows: np.ndarray, groups: np.ndarray, tuning: Tuning, seed: int
) -> np.ndarray:
    """True for an even share of each class's rows, by domain. Near-copies go one way."""
    firsts = np.random.RandomState(seed).permutation(np.unique(groups, return_index=True)[1])
    firsts = firsts[np.lexsort((table.domain_of[rows[firsts]], table.label_of[rows[firsts]]))]
    step = max(round(1 / tuning.held_share), -(-len(firsts) // tuning.most_held))
    return np.isin(groups, groups[firsts[step // 2 :: step]])
