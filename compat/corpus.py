from argparse import Namespace

from mdat.commands.recipe import tables_from
from mdat.pretrained.encode import Encoder
from mdat.recipe import corpus
from mdat.recipe.network.ngrams import Ngrams
from mdat.recipe.network.runs import corpus_task
from mdat.recipe.network.task import Task


class Corpus(corpus.Corpus):
    def __init__(self, args: Namespace) -> None:
        super().__init__(tables_from(args), args.seed)

    def task(self, encoder: Encoder | None) -> tuple[Task, Ngrams]:
        return corpus_task(self, encoder)
