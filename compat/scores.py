import numpy as np

from mdat.table.scores import *


def macro_f1(truth: np.ndarray, guess: np.ndarray) -> float:
    """In percent, over the classes that are present or predicted."""
    from sklearn.metrics import f1_score

    return float(100 * f1_score(truth, guess, average="macro"))
