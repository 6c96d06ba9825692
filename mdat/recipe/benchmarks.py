"""Runs `train.py` on the paper's benchmarks, split by the protocol of the paper's scripts."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy import sparse
from sklearn.preprocessing import normalize

from mdat import data, machine
from mdat.errors import notice
from mdat.fast.rows import Rows
from mdat.names import UNLABELLED
from mdat.pretrained.encode import Encoder, usual_prompt
from mdat.recipe.experts import Sample
from mdat.recipe.features import Entries, idf
from mdat.recipe.fit import fit, solve
from mdat.recipe.network.count_model import CountModel
from mdat.recipe.network.stored import as_network
from mdat.recipe.progress import progress_bar
from mdat.recipe.saved_model import Model
from mdat.recipe.settings import SOLVER, Recipe
from mdat.recipe.splits import Splits
from mdat.runs.folder import Folder
from mdat.runs.report import benchmark_table
from mdat.runs.results import Record
from mdat.runs.scoring import accuracies, run_record, variant_name
from mdat.runs.trials import Experiment, Plan, run_trials

Predict = Callable[[np.ndarray], np.ndarray]  # from rows to their labels


@dataclass(frozen=True)
class Case:
    """One fold or target, or all of FDU-MTL."""

    inputs: Any  # the texts, or Amazon's ready-made counts as `Rows`
    features: int  # of those counts; 0 for texts
    labels: np.ndarray
    domain_of: np.ndarray
    splits: Splits
    domains: Sequence[str]  # the names of `domain_of`
    variant: Mapping[str, int | str] = field(default_factory=dict)
    unrepeated: np.ndarray | None = None  # for each row: its text is in no training row

    def scores(self, predict: Predict, rows: np.ndarray) -> dict[str, Record]:
        """Accuracy on these rows, by domain."""
        correct, scores = predict(rows) == self.labels[rows], {}
        for domain in np.unique(self.domain_of[rows]):
            own = self.domain_of[rows] == domain
            unrepeated = None if self.unrepeated is None else self.unrepeated[rows[own]]
            scores[self.domains[domain]] = accuracies(correct[own], unrepeated)
        return scores

    def result(self, predict: Predict, history: Record, dev_only: bool) -> Record:
        """The finished run as `results.json` holds it. Only this reads test rows."""
        dev = {name: s["accuracy"] for name, s in self.scores(predict, self.splits.dev).items()}
        tested = [self.domains[domain] for domain in np.unique(self.domain_of[self.splits.test])]
        test = dict.fromkeys(tested) if dev_only else self.scores(predict, self.splits.test)
        history = history | {"dev_accuracy": round(fmean(dev.values()), 4)}
        return run_record(self.variant, history, dev, test)


def counts_case(dataset: data.Dataset, domains: Sequence[str]) -> Case:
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
    counts = Rows.join([split.rows for split in splits])
    labels = torch.cat([split.labels for split in splits]).numpy()
    marked = labels, domain_of, _splits(part_of)
    return Case(counts, dataset.inputs, *marked, domains, dataset.variant)


def texts_case(files: Mapping[str, data.TextFiles]) -> Case:
    """FDU-MTL."""
    rows = []
    for domain, file in enumerate(files.values()):
        unlabelled = file.unlabelled, [UNLABELLED] * len(file.unlabelled)
        for part, labelled in enumerate((file.train, unlabelled, file.dev, file.test)):
            rows += [(text, label, domain, part) for text, label in zip(*labelled, strict=True)]
    texts, *marks = zip(*rows, strict=True)
    labels, domain_of, part_of = map(np.array, marks)
    splits = _splits(part_of)
    seen = {texts[row] for row in splits.train}
    unrepeated = np.array([text not in seen for text in texts])
    return Case(texts, 0, labels, domain_of, splits, list(files), {}, unrepeated)


class Solved(NamedTuple):
    predict: Predict
    model: Model | CountModel  # the first where the rows were text
    history: Record


class Method(NamedTuple):
    """`train(case, encoder, the run's name, its seed, plan, folder)`."""

    train: Callable[[Case, Encoder | None, str, int, Plan, Folder], Solved]
    settings: Record
    prompted: bool  # whether an encoder gets its usual prompt


def linear_method(recipe: Recipe) -> Method:
    def train(case: Case, encoder: Encoder | None, name: str, seed: int, *_: object) -> Solved:
        return fit_case(case, replace(recipe, seed=seed), encoder, name)

    return Method(train, {k: v for k, v in asdict(recipe).items() if k != "seed"}, prompted=True)


def fit_case(case: Case, recipe: Recipe, encoder: Encoder | None, title: str) -> Solved:
    """Development rows do not train here, as the protocol has it."""
    started, seen = time.perf_counter(), case.splits.seen
    model: Model | CountModel
    with progress_bar(title) as progress:
        if case.features:
            sample, scales = _weigh_counts(case, recipe)
            # Equal rows, and in practice no others, have equal sums under random weights.
            copies = sample.ngrams[seen] @ np.random.RandomState(0).rand(case.features)
            linear, blend, *_ = solve(sample.take(seen), copies, recipe, None, progress)
            labelled = np.unique(sample.slots[case.splits.train])
            target = np.setdiff1d(sample.slots, labelled).max(initial=0)
            model = as_network(linear, scales, labelled.tolist(), target)
        else:
            labels = [None if label == UNLABELLED else label for label in case.labels[seen]]
            table = _texts(case, seen), labels, [case.domains[d] for d in case.domain_of[seen]]
            fitted = fit(*table, None, recipe, encoder=encoder, progress=progress)
            model, blend = fitted.model, fitted.blend

    def predict(rows: np.ndarray) -> np.ndarray:
        if isinstance(model, Model):
            slots = model.slots([case.domains[domain] for domain in case.domain_of[rows]])
            return model.probabilities(_texts(case, rows), slots, cached=True).argmax(1)
        part = sample.take(rows)
        x = part.ngrams.tocoo()
        entries = Entries(len(rows), x.row, x.col, x.data)
        return linear.scores(entries, part.slots, part.encoded).argmax(1)

    history = {"solver": SOLVER, "blend": asdict(blend)}
    seconds, memory = round(time.perf_counter() - started, 1), machine.peak_memory_mb()
    return Solved(predict, model, history | {"seconds": seconds, "peak_memory_mb": memory})


@dataclass(frozen=True)
class Choice:
    """Which benchmark, and which of its folds or targets."""

    name: str
    folds: Sequence[int] = range(data.FOLDS)
    targets: Sequence[str] = ()  # none stands for all
    encoder: str | None = None


def run_benchmark(method: Method, choice: Choice, plan: Plan) -> None:
    """Train on every fold or target with every seed, and print the table."""
    domains, encoder = data.domains_of(choice.name, plan.sample), None
    if choice.encoder:
        prompt = usual_prompt(choice.encoder) if method.prompted else ""
        encoder = Encoder(choice.encoder, plan.device, prompt)
    cases: dict[str, Callable[[], Case]]
    if choice.name == "fdu":
        files = data.read_fdu(domains, plan.data, plan.sample)
        digest, cases = data.text_digest(files), {"": partial(texts_case, files)}
    else:
        parts = choice.folds if choice.name == "amazon" else choice.targets or domains
        datasets = data.load_benchmark(choice.name, parts, domains, plan.data, plan.sample)
        digest = datasets[0].digest
        cases = {variant_name(d.variant): partial(counts_case, d, domains) for d in datasets}
    settings = {"experiment": f"train {choice.name}", **method.settings, **plan.record(digest)}
    folder = Folder(plan.out, settings | {"encoder": encoder and encoder.fingerprint()}, domains)

    def complete(load: Callable[[], Case], name: str, seed: int) -> Record:
        case = load()
        solved = method.train(case, encoder, name, seed, plan, folder)
        if isinstance(solved.model, CountModel):
            folder.save_weights(name, solved.model, [])
        elif plan.out:
            solved.model.save(plan.out / name)
            notice(f"Saved a model for predict.py in {plan.out / name}; its label 1 is positive.")
        return case.result(solved.predict, solved.history, plan.dev_only)

    run_trials(plan, Experiment(folder, cases, complete))
    print(benchmark_table(folder.settings, folder.runs, domains, choice.name))
    if encoder and not plan.sample:
        print("Our figures use a pretrained encoder; the paper's do not.")


def _weigh_counts(case: Case, recipe: Recipe) -> tuple[Sample, np.ndarray]:
    """Ready-made counts, weighted as `Vocabulary` weighs words, and the features' scales."""
    counts, rows, seen = case.inputs, len(case.labels), case.splits.seen
    places = counts.ids.numpy().astype(np.int32), np.asarray(counts.offsets, np.int32)
    x = sparse.csr_array((counts.counts.float().numpy().copy(), *places), (rows, case.features))
    scales = idf(np.bincount(x[seen].indices, minlength=case.features), len(seen), recipe)
    x.data = ((1 + np.log(x.data)) * scales[x.indices]).astype(np.float32)
    marks = case.labels, case.domain_of.astype(np.int64) + 1, np.ones(rows)
    shape = len(case.domains) + 1, 2
    return Sample(normalize(x), np.zeros((rows, 0), "f"), *marks, shape), scales


def _texts(case: Case, rows: np.ndarray) -> list[str]:
    return [case.inputs[row] for row in rows]


def _splits(part_of: np.ndarray) -> Splits:
    """`part_of` numbers each row's part in the order of the fields of `Splits`."""
    return Splits(*(np.flatnonzero(part_of == part) for part in range(5)))
