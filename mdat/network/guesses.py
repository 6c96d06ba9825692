"""Self-training: turns a model's probabilities on unlabelled rows into labels to learn from."""

import numpy as np

from mdat.network.task import Task

PRIOR_ROWS = 50  # what all domains' labels count for, beside a domain's own
SMOOTHING = 0.01  # added to each class's share, so that a rare class gets no huge weight


def guess_labels(
    task: Task, probabilities: np.ndarray, sharpness: float, balance: float
) -> np.ndarray:
    """(rows, classes) weighted soft labels for `task.guessed`, from the model's probabilities.

    The probabilities are raised to the power `sharpness`. Left at that, a model that leans
    towards a class would teach itself to predict nothing else. So within each domain, a class
    is weighted by (its share of the labels / its share of the guesses) ** `balance`. Below 1,
    that still lets the model follow a domain whose shares really differ.
    """
    guesses = probabilities.astype(np.float64) ** sharpness
    guesses /= guesses.sum(1, keepdims=True)
    labels, owners = task.labels[task.splits.train], task.domain_of[task.splits.train]
    overall = np.bincount(labels, minlength=task.classes) / len(labels)
    domains = task.domain_of[task.guessed]
    for domain in np.unique(domains):
        own = np.bincount(labels[owners == domain], minlength=task.classes)
        expected = (own + PRIOR_ROWS * overall) / (own.sum() + PRIOR_ROWS)
        guessed = guesses[domains == domain].mean(0)
        guesses[domains == domain] *= ((expected + SMOOTHING) / (guessed + SMOOTHING)) ** balance
    return guesses
