"""What predict.py calls, until it uses `Batch`."""

from types import SimpleNamespace
from typing import Any

from mdat.model.decision import Decision
from mdat.report.batch import Batch
from mdat.report.page import check_report_file


class Scorer:
    def __init__(
        self, path: Any, file: Any, out: Any, labels: Any, known: Any, least: float
    ) -> None:
        model: Any = SimpleNamespace(labels=labels, known_domains=known, decision=Decision())
        model.backend = None
        check_report_file(path, [file, out])
        self.path, self.batch = path, Batch(model, str(file or "standard input"), least)
        self.add = self.batch.add

    def write(self) -> None:
        self.batch.page().save(self.path)
