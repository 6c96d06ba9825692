from argparse import Namespace

from mdat.commands.recipe import tables_from
from mdat.recipe import corpus


class Corpus(corpus.Corpus):
    def __init__(self, args: Namespace) -> None:
        super().__init__(tables_from(args), args.seed)
