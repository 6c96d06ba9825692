"""The network of train.py --network: self-training, and running it on the benchmarks."""

import json
import random
from dataclasses import replace

import numpy as np
import pytest
import torch

import train
from mdat import benchmarks, data
from mdat.checkpoints import load_weights
from mdat.network.fit import fit as fit_recipe
from mdat.network.guesses import guess_labels
from mdat.network.settings import NetworkSettings
from mdat.network.task import count_task
from mdat.paper import folder as checkpoints
from mdat.paper import generated
from mdat.paper.epochs import Epochs
from mdat.paper.folder import Folder
from mdat.rows import Rows
from mdat.saved_model import load_model
from mdat.table.splits import Splits

CPU = torch.device("cpu")


@pytest.fixture
def quick(monkeypatch, recipe):
    monkeypatch.setattr(generated, "ROWS", {"train": 240, "test": 40, "unlabel": 20})
    monkeypatch.setattr("mdat.network.task.EVEN_CLASSES", 2)  # so few rows are seldom even
    recipe(epochs=2, epoch_steps=(2, 200), batch_sizes=(128, 128))


def run(out, *flags):
    train.main(["--sample", "--network", "--out", str(out), "--benchmark", *map(str, flags)])
    return json.loads((out / "results.json").read_text())


def fit(task, epochs=4, steps=25, **values):
    recipe = NetworkSettings(epoch_steps=(steps, 200), learning_rate=2e-2, **values)
    return fit_recipe(task, Epochs("run", 0, epochs, CPU, Folder(None, {})), recipe)


def shifted(source_shares, target_share):
    """Generated: sources speak with features 0 to 19. The target mostly uses 20 to 39."""
    rng, ids, marks = random.Random(0), [], []
    target = len(source_shares)
    groups = [(d, share, part) for d, share in enumerate(source_shares) for part in (0, 2)]
    for domain, share, part in [*groups, (target, target_share, 1), (target, target_share, 3)]:
        for _ in range(400):
            label = int(rng.random() < share)
            starts = [0] * 6 if domain < target else [0, 20, 20, 20, 20, 20]
            sides = [label if rng.random() < 0.8 else 1 - label for _ in starts]
            cues = {a + 10 * b + rng.randrange(10) for a, b in zip(starts, sides, strict=True)}
            ids.append(sorted(cues))
            marks.append((-100 if part == 1 else label, domain, part))
    labels, domains, parts = np.array(marks).T
    counts = Rows.from_lists(ids, [[1] * len(row) for row in ids])
    splits = Splits(*(np.flatnonzero(parts == part) for part in range(5)))
    return count_task(counts, np.zeros(40, int), labels, domains, splits, 2)


@pytest.mark.parametrize("target", [0.5, 0.8])
@pytest.mark.slow
def test_self_training_helps_a_new_domain_whatever_its_class_shares(target):
    task, scores = shifted([0.5, 0.5], target), []
    for weight in (0, NetworkSettings.self_training):
        predicted = fit(task, self_training=weight).predict(task.inputs, task.splits.test).argmax(1)
        scores.append(np.mean(predicted == task.labels[task.splits.test]))
    assert scores[1] > max(scores[0] + 0.03, 0.85)


@pytest.mark.parametrize(("sources", "target"), [((0.8, 0.8), 0.8), ((0.8, 0.5), 0.2)])
@pytest.mark.slow
def test_uneven_classes_turn_self_training_off_and_the_rare_class_is_learnt(sources, target):
    task = shifted(sources, target)
    assert not len(task.guessed) and task.dev_accuracy(fit(task)) > 90


def test_guesses_are_sharpened_and_weighted_towards_the_labels_shares():
    task = shifted([0.5], 0.5)
    task.labels[task.splits.train] = np.arange(400) % 2
    leaning = np.tile([0.75, 0.25], (400, 1))
    assert guess_labels(task, leaning, 2, 0)[0] == pytest.approx([0.9, 0.1])
    assert guess_labels(task, leaning, 2, 1)[0] == pytest.approx([0.9 * 51 / 91, 0.1 * 51 / 11])


def test_a_labelled_domain_self_trains_only_where_features_are_few():
    task = shifted([0.5], 0.5)
    domains = task.domain_of.copy()
    domains[task.splits.unlabelled[:100]] = 0
    for features, guessed in ((400, 400), (401, 300)):
        parts = np.zeros(features, int), task.labels, domains, task.splits, 2
        assert len(count_task(task.inputs.counts, *parts).guessed) == guessed


@pytest.mark.parametrize("name", ["amazon", "msuda"])
def test_benchmark_splits_are_those_of_the_papers_scripts(name, quick):
    reviews = data.load_amazon(generated.DOMAINS, sample=True)
    dataset = reviews.fold(3) if name == "amazon" else reviews.adaptation("cars")
    task = benchmarks.from_counts(dataset, generated.DOMAINS).task
    for part in ("train", "dev", "test"):
        rows, splits = getattr(task.splits, part), getattr(dataset, part)
        expected = Rows.join([split.rows for split in splits.values()])
        assert task.inputs.counts.take(rows).digest() == expected.digest()
        assert task.labels[rows].tolist() == [y for s in splits.values() for y in s.labels]
        assert [generated.DOMAINS[d] for d in np.unique(task.domain_of[rows])] == list(splits)
    assert set(task.labels[task.splits.unlabelled]) == {-100}


def test_target_labels_and_test_text_change_no_weight(quick):
    def weights(benchmark):
        return torch.cat([w.flatten() for w in fit(benchmark.task, 2, 2).state_dict().values()])

    reviews, found = data.load_amazon(generated.DOMAINS, sample=True), []
    for _ in range(2):
        found.append(weights(benchmarks.from_counts(reviews.adaptation("cars"), generated.DOMAINS)))
        for splits in (reviews.labelled, reviews.large):
            splits["cars"] = replace(splits["cars"], labels=1 - splits["cars"].labels)
    files = data.read_fdu(generated.DOMAINS, sample=True)
    other = {d: replace(file, test=(["new words"], [1])) for d, file in files.items()}
    assert torch.equal(*found)
    assert torch.equal(*(weights(benchmarks.from_texts(f, None)) for f in (files, other)))


def test_an_interrupted_benchmark_resumes_and_more_trials_add_runs(quick, tmp_path, refusal):
    flags = "msuda", "--target", "cars", "--epochs", 3
    whole = run(tmp_path / "whole", *flags, "--trials", 2)
    save = checkpoints.Folder.save_checkpoint

    def interrupted(folder, name, state):
        save(folder, name, state)
        if len(state["curves"]["j_c"]) == 2:
            raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit, match="130"):
        patch.setattr(checkpoints.Folder, "save_checkpoint", interrupted)
        run(tmp_path / "cut", *flags)
    assert len(run(tmp_path / "cut", *flags)["runs"]) == 1
    resumed = run(tmp_path / "cut", *flags, "--trials", 2)
    assert [r["curves"] for r in resumed["runs"]] == [r["curves"] for r in whole["runs"]]
    other = "--sample", "--out", tmp_path / "cut", "--benchmark", *flags, "--alpha", 0
    assert "alpha was" in refusal(train.main, *other)


def test_a_benchmark_keeps_models_that_give_its_scores(quick, tmp_path):
    results = run(tmp_path / "fdu", "fdu")
    texts, labels = generated.reviews("cars", "test")
    predicted = load_model(tmp_path / "fdu" / "seed-0").predict(texts, "cars")[0]
    accuracy = 100 * np.mean(np.array(predicted) == labels)
    assert results["domains"]["cars"]["accuracy"] == pytest.approx(accuracy)
    assert "unrepeated_average" in results

    results = run(tmp_path / "amazon", "amazon", "--folds", 1, "--dev-only")
    fold = data.load_amazon(generated.DOMAINS, sample=True).fold(1)
    task = benchmarks.from_counts(fold, generated.DOMAINS).task
    model, _ = load_weights(tmp_path / "amazon" / "fold-1-seed-0.pt")
    assert results["average"] is None
    assert results["dev_average"] == pytest.approx(task.dev_accuracy(model), abs=1e-3)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--benchmark fdu --folds 0", "only for --benchmark amazon"),
        ("--benchmark amazon --encoder x", "only for --benchmark fdu or your own table"),
        ("--benchmark fdu --overwrite", "only for your own table"),
        ("--benchmark fdu t.csv", "not both"),
        ("--sample --trials 2", "only for --benchmark"),
        ("--benchmark msuda --sample --target toys", "choose from"),
    ],
)
def test_a_flag_that_would_do_nothing_is_refused(flags, cause, refusal):
    assert cause in refusal(train.main, *flags.split())
