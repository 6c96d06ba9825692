"""A study on a table, in place of the benchmarks."""

from argparse import Namespace
from dataclasses import replace

import numpy as np

from experiments.methods.contract import Method
from experiments.study import Study, StudyParser
from mdat import data
from mdat.cli.table_flags import TableParser, layout_from
from mdat.errors import notice, warn_of
from mdat.paper.command import named_domains
from mdat.paper.datasets import dataset_of
from mdat.paper.settings import CNNSettings, Settings
from mdat.paper.vectors import WordVectors
from mdat.table.reading import Sources, read_table
from mdat.table.table import Table


class OnTableParser(StudyParser, TableParser):
    """For `parse_with_table`."""


class OnTable(Study):
    """One split serves every method and seed. In `msuda`, each domain is the target in turn."""

    keeps_features = False

    def __init__(self, args: Namespace, table: Table, name: str) -> None:
        super().__init__(Namespace(**vars(args) | {"target": None}))
        self.table, self.cites, self.source = table, False, f", on {name}"
        numbers = np.unique(table.domain_of[table.labelled(table.own_rows)])
        self.labelled = [table.domains[number] for number in numbers]
        others = [domain for domain in table.all_domains if domain not in self.labelled]
        warn_of("domains with no labels to train on are left out", others)
        self.targets = named_domains("--target", args.target, self.labelled) or self.labelled

    @staticmethod
    def of_files(args: Namespace) -> "OnTable":
        table = read_table(Sources(args.table, layout_from(args), args.test), notice)
        return OnTable(args, table, "your data")

    def domains(self, benchmark: str) -> list[str]:
        return self.labelled

    def settings(self, benchmark: str, method: Method) -> Settings:
        usual = super().settings(benchmark, method)
        if isinstance(usual, CNNSettings):  # as `train_fdu.py --table` has them
            return replace(usual, vectors=WordVectors(None, small=True))
        return usual

    def _datasets(self, benchmark: str) -> list[data.Dataset]:
        given = self.table, self.labelled, benchmark == "fdu", 0
        return [dataset_of(*given, t) for t in (self.targets if benchmark == "msuda" else [""])]
