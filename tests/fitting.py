from mdat.linear.fit import LinearLearner
from mdat.linear.settings import DEFAULT
from mdat.model.learner import Context
from mdat.table.table import Table


def fit(texts, labels, domains=None, weights=None, recipe=DEFAULT, encoder=None):
    table = Table.of(texts, labels, domains, weights)
    return LinearLearner(recipe).fit(table, table.seen, Context(encoder=encoder))
