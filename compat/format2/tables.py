"""A user's files, before they were one `Table`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mdat.errors import notice
from mdat.files.columns import Layout
from mdat.table.reading import Sources, digest, read_and_split, read_table
from mdat.table.table import Table


class Corpus:
    def __init__(self, tables: Sources, seed: int) -> None:
        self._take(read_and_split(tables, seed, print), tables)

    @classmethod
    def of(cls, table: Table, tables: Sources) -> "Corpus":
        corpus = cls.__new__(cls)
        corpus._take(table, tables)
        return corpus

    def _take(self, table: Table, tables: Sources) -> None:
        vars(self).update(vars(table), table=table, tables=tables, rounds=[*table.rounds])
        self.own_rows, self.scored_domains = len(table.own_rows), table.all_domains
        self.trained = np.unique(table.domain_of[table.splits.train])

    def description(self) -> dict[str, Any]:
        domains = [self.domains[number] for number in self.trained]
        others = [name for name in self.domains if name not in domains]
        names = {"labels": self.labels, "domains": domains, "unlabelled_domains": others}
        return names | {"columns": self.columns, "header": self.header}

    def digest(self) -> str:
        return digest(self.table)


class PaperTable:
    def __init__(self, files: Sequence[Path], layout: Layout, test: Path | None) -> None:
        from mdat.paper import datasets

        self._datasets, self.table = datasets, read_table(Sources(files, layout, test), notice)
        vars(self).update(vars(self.table), domains=self.table.all_domains)
        self.given = np.arange(len(self.table)) >= len(self.table.own_rows)

    def usual_targets(self) -> list[str]:
        return self._datasets.usual_targets(self.table)

    def dataset(
        self, domains: Sequence[str], text: bool, seed: int, target: str = "", rows: Any = None
    ) -> Any:
        return self._datasets.dataset_of(self.table, domains, text, seed, target, rows)

    def digest(self) -> str:
        return self._datasets.digest(self.table)
