"""What the paper's model must beat on a table: the commonest class, and a linear model."""

import numpy as np

from mdat.paper.datasets import TableDataset
from mdat.paper.features import spaced
from mdat.paper.results import Record
from mdat.paper.scoring import accuracies


def baseline_scores(dataset: TableDataset) -> dict[str, Record]:
    """By domain, on the test rows. The linear model is tf-idf logistic regression, pooled."""
    from sklearn.feature_extraction.text import TfidfVectorizer  # slow to import

    from mdat.report.baseline import STRENGTHS, best_regression

    table, splits, labels = dataset.table, dataset.splits, dataset.label_of
    texts = np.array([spaced(text) for text in table.texts], object)
    weighting = TfidfVectorizer(token_pattern=r"\S+", ngram_range=(1, 2), sublinear_tf=True)
    x = weighting.fit(texts[splits.seen]).transform(texts)
    fitted = x[splits.train], labels[splits.train], x[splits.dev], labels[splits.dev]
    linear, scores = best_regression(*fitted, STRENGTHS).predict(x), {}
    for domain in dataset.test:
        own = table.domain_of == table.all_domains.index(domain)
        rows = splits.test[own[splits.test]]
        known = splits.train[own[splits.train]] if domain in dataset.train else splits.train
        guesses = {"commonest": np.bincount(labels[known]).argmax(), "linear": linear[rows]}
        scores[domain] = {
            f"{name}_accuracy": accuracies(guess == labels[rows])["accuracy"]
            for name, guess in guesses.items()
        }
    return scores
