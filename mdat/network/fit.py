"""Trains the shared-private model of `train.py --network`."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from torch import Tensor

from mdat.fast.optimizers import Adam, ascend, descend
from mdat.losses import classification_loss, margin_discrepancy, ramp, soft_label_loss
from mdat.network.count_model import PRIVATE_SCALE, CountModel, Inputs
from mdat.network.guesses import guess_labels
from mdat.network.settings import DEFAULT, NetworkSettings
from mdat.network.task import Task
from mdat.paper.epochs import Epochs


def new_model(task: Task, recipe: NetworkSettings = DEFAULT) -> CountModel:
    features, domains = len(task.kinds), int(task.inputs.domains.max()) + 1
    encoded = task.inputs.encoded.shape[1]
    length = max(task.inputs.counts.lengths[task.splits.train].mean(), 1)
    dropout = float(np.clip(1 - recipe.kept_features / length, *recipe.dropout))
    dropout = recipe.encoder_dropout if encoded else dropout
    widths = int(np.clip(4 * task.classes, *recipe.shared)), recipe.private
    read = min(features, recipe.private_weights // (recipe.private * domains))  # by each F_d^i
    sizes = features, encoded, domains, task.classes, *widths, read
    model = CountModel(*sizes, dropout, PRIVATE_SCALE)
    model.standardise(task.inputs.encoded[task.splits.train])
    weigh_features(model, task, task.splits.train, task.labels, recipe.telling)
    return model


def weigh_features(
    model: CountModel, task: Task, rows: np.ndarray, labels: np.ndarray, telling: bool = True
) -> None:
    """By their idf, and by how well they tell apart the labels of these rows."""
    model.weighting.fit(task.inputs.counts, task.splits.seen, task.kinds)
    if telling:
        model.weighting.favour_telling(task.inputs.counts, rows, labels)


def fit(task: Task, run: Epochs, recipe: NetworkSettings = DEFAULT) -> CountModel:
    """Algorithm 1 with self-training. Batches draw on all domains in proportion to their rows."""
    torch.manual_seed(run.seed)
    model = new_model(task, recipe).to(run.device)
    auxiliary = model.auxiliary()
    optimizer = Adam(model.parameters(), recipe.learning_rate)
    adversary = Adam(auxiliary.parameters(), recipe.learning_rate)

    rows = task.splits.train
    size = int(np.clip(len(rows) // recipe.epoch_steps[1], *recipe.batch_sizes))
    ratio = min(len(task.guessed) / len(rows), recipe.unlabelled_ratio)
    trust = recipe.self_training * min(ratio, 1)  # a few unlabelled rows must not count as many

    def start_epoch(steps: range) -> Iterator[tuple[Inputs, Tensor, Tensor]]:
        """After the first epoch, guess the unlabelled rows' labels afresh."""
        guesses = np.zeros((len(task.guessed), task.classes))
        if steps.start and trust:
            probabilities = model.predict(task.inputs, task.guessed)
            guesses = guess_labels(task, probabilities, recipe.sharpness, recipe.balance)
            labels = task.labels.copy()
            labels[task.guessed] = guesses.argmax(1)
            weigh_features(
                model, task, np.concatenate([rows, task.guessed]), labels, recipe.telling
            )
        return task.batches((size, math.ceil(ratio * size)), guesses, run, steps)

    length, score = max(len(rows) // size, recipe.epoch_steps[0]), partial(task.dev_accuracy, model)
    parts = auxiliary, optimizer, adversary
    steps = run.iterate(length, start_epoch, score, model, *parts, last=recipe.last_epochs)
    for progress, (inputs, labels, guesses) in steps:
        optimizer.param_groups[0]["lr"] = recipe.learning_rate * (1 - progress)
        features = model.features(inputs.hide_domains(recipe.hide_domain))
        logits = model.classifier(features)
        j_c = classification_loss(logits, labels) + trust * soft_label_loss(logits, guesses)
        j_d = margin_discrepancy(auxiliary(features), logits, beta=recipe.beta)
        descend(optimizer, j_c + recipe.alpha * ramp(progress) * j_d)  # line 5

        j_d = margin_discrepancy(auxiliary(features.detach()), logits, beta=recipe.beta)
        ascend(adversary, j_d)  # line 6
        run.record(j_c, j_d)
    return model
