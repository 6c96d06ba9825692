"""Runs methods on the benchmarks, or on a table, under one protocol."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from experiments.methods.catalogue import Method
from experiments.methods.networks import shared_features
from mdat import data, msuda, train_amazon, train_fdu
from mdat.errors import UserError
from mdat.flags import SAMPLE_EPOCHS, Plan
from mdat.models import SharedPrivate
from mdat.paper.folder import Folder, Record, Trial, unfinished, variant_name
from mdat.paper.run import Run, accuracy, scores
from mdat.paper.settings import code_hash
from mdat.paper.tables import dataset_of
from mdat.rows import Batch
from mdat.table.table import Table

SCRIPTS: dict[str, Any] = {"amazon": train_amazon, "msuda": msuda, "fdu": train_fdu}
PATIENCE = 4  # epochs with no better development accuracy
ADAPTATION_EPOCHS = 15  # at most; the baselines need more than the script
PROBED_ROWS = 400  # of each domain


@dataclass(frozen=True)
class Study:
    """Every method has the script's settings, with `--ramp-steps 0`.

    With `stops_early`, none averages its weights, as the published baselines do not. Without it,
    all do, and run for all their epochs, as the scripts do.
    """

    plan: Plan
    parts: Mapping[str, Sequence]  # by benchmark, its folds or targets
    stops_early: bool = True
    epochs: int | None = None
    table: Table | None = None  # in place of the benchmarks; one split serves every seed
    domains: Sequence[str] = ()  # the table's
    stand_in: bool = False
    keep_weights: bool = False
    any_code: bool = False

    def run(self, asked: Mapping[tuple[str, str], Method]) -> dict[tuple[str, str], list[Trial]]:
        """By benchmark and name, the runs asked for. Those in `plan.out` are not repeated."""
        datasets, trials, jobs = cache(self.datasets), {}, {}
        for (benchmark, name), method in asked.items():
            all_rows = name == "all-rows" or name.startswith("joint-")
            cases = datasets(benchmark, int(name == "other-folds"), all_rows)
            s = self.settings(benchmark, method)
            keywords = {key: value for key, value in method.settings.items() if key not in vars(s)}
            train = partial(method.train or SCRIPTS[benchmark].train, **keywords)
            stored = s.record() | {"experiment": f"{benchmark} {name}", "patience": self.patience}
            stored |= keywords | self.plan.record(cases[0].digest)
            out = self.plan.out and self.plan.out / benchmark / name
            domains = self.domains or data.domains_of(benchmark, self.plan.sample)
            folder = Folder(out, stored, domains, code_hash(train), self.any_code)
            named = {variant_name(dataset.variant): dataset for dataset in cases}
            trials[benchmark, name] = folder.trials(named, self.plan.seeds)
            jobs[folder] = name, s, train
        for trial in unfinished(trial for own in trials.values() for trial in own):
            trial.finish(self._complete(trial, *jobs[trial.folder]), self.plan.device)
        return trials

    @property
    def patience(self) -> int | None:
        return PATIENCE if self.stops_early else None

    def settings(self, benchmark: str, method: Method) -> Any:
        script = SCRIPTS[benchmark]
        s = script.settings(table=True) if self.table and benchmark == "fdu" else script.settings()
        limit = ADAPTATION_EPOCHS if self.stops_early and benchmark == "msuda" else s.epochs
        epochs = self.epochs or (SAMPLE_EPOCHS if self.plan.sample else limit)
        s = replace(s, epochs=epochs, averaging=not self.stops_early, ramp_steps=0)
        return replace(s, **{k: v for k, v in method.settings.items() if k in vars(s)})

    def datasets(self, benchmark: str, permutation: int, all_rows: bool) -> Sequence[data.Dataset]:
        """With `all_rows`, adaptation also trains on its sources' development rows."""
        parts, plan = self.parts[benchmark], self.plan
        if self.table:
            split = partial(dataset_of, self.table, self.domains, benchmark == "fdu", permutation)
            return [*map(split, parts)] if benchmark == "msuda" else [split()]
        where = data.domains_of(benchmark, plan.sample), plan.data, plan.sample
        if benchmark == "fdu":
            return [data.load_fdu(*where)]
        reviews = replace(data.load_amazon(*where), permutation=permutation)
        if benchmark == "amazon":
            return [*map(reviews.fold, parts)]
        cases = [stand_in(reviews, t) if self.stand_in else reviews.adaptation(t) for t in parts]
        whole = [replace(c, train={d: reviews.labelled[d] for d in c.train}) for c in cases]
        return whole if all_rows else cases

    def _complete(self, trial: Trial, name: str, settings: Any, train: Any) -> Record:
        tested, dataset = not self.plan.dev_only, trial.case
        watched = tested and not self.stops_early and (name == "mdat" or name.startswith("joint-"))
        kind = Watched if watched else Run
        run = kind(dataset, settings, trial.seed, trial.folder, self.plan.device)
        run.patience, run.later = self.patience, trial.later
        if not hasattr(model := train(run), "predict"):
            raise UserError(f"{name}: train must return a model with predict(rows, domain)")
        if self.keep_weights:
            trial.folder.save_weights(trial.name, model, dataset.vocabulary)
        record = run.result(model, scores(model, dataset.test) if tested else None)
        if isinstance(model, SharedPrivate) and self.stops_early and not self.table:
            record["probe"] = probe(held_out_features(model, dataset))
        return record


class Watched(Run):
    """Has curves of test accuracy, which neither training nor the choice of an epoch reads."""

    def batches(self, epoch: int) -> Iterator[tuple[int, Batch]]:
        yield from super().batches(epoch)
        if self.settings.averaging:  # the model has its own weights here
            for rows, splits in {"dev": self.dataset.dev, "test": self.dataset.test}.items():
                self.log(
                    **{f"unaveraged {rows}": accuracy(self.model, splits, self.dataset.target)}
                )

    def keep_if_best(self, dev_accuracy: float) -> None:
        tested = scores(self.model, self.dataset.test).items()
        self.log(**{f"test {domain}": found["accuracy"] for domain, found in tested})
        super().keep_if_best(dev_accuracy)


def stand_in(reviews: data.AmazonReviews, target: str) -> data.Dataset:
    """Adaptation among `target`'s sources, to the one after it. No row of `target` is read.

    The stand-in is scored on its small file, so no test row's label is read either.
    """
    domains = [*reviews.labelled]
    chosen = domains[(domains.index(target) + 1) % len(domains)]
    small = {domain: split for domain, split in reviews.labelled.items() if domain != target}
    large = {domain: reviews.large[domain] for domain in small}
    rows = np.random.RandomState(0).permutation(len(large[chosen].rows))[: len(small[chosen].rows)]
    small[chosen], large[chosen] = large[chosen].take(rows), small[chosen]
    dataset = replace(reviews, labelled=small, large=large).adaptation(chosen)
    return replace(dataset, digest=f"stand-in {reviews.digest}")


@torch.no_grad()
def held_out_features(model: SharedPrivate, dataset: data.Dataset) -> list[np.ndarray]:
    """Each domain's shared features, on development rows; a target's, on test rows."""
    splits = (dataset.dev.get(domain) or dataset.test[domain] for domain in dataset.unlabelled)
    parts = (split.rows.span(0, PROBED_ROWS).to(model.device) for split in splits)
    return [shared_features(model.eval(), rows).cpu().numpy() for rows in parts]


def probe(features: Sequence[np.ndarray]) -> float:
    """The percentage of rows whose domain a cross-validated regression tells from `features`."""
    rows = min(map(len, features))  # of each domain
    inputs = np.concatenate([part[:rows] for part in features])
    model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    shares = cross_val_score(model, inputs, np.arange(len(features)).repeat(rows))
    return round(100 * float(shares.mean()), 2)
