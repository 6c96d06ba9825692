"""The `--out` folder of a paper's script on a table, as a model that `predict.py` can use."""

from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch

from mdat.corpora.tokens import encode
from mdat.errors import UserError, notice
from mdat.names import Value, key_among, strict_canonical
from mdat.paper.features import count_grams, spaced
from mdat.runs.results import Record
from mdat.runs.weights import load_weights
from mdat.storage import write_json

FORMAT = 2


def save_manifest(folder: Path, runs: Sequence[Record], described: Record) -> None:
    """Names each target's run, and one for all other rows: the best on development rows."""
    ranked = sorted(runs, key=lambda run: -run["dev_accuracy"])
    chosen = {run.get("target", ""): run for run in reversed(ranked)} | {"": ranked[0]}
    paper = {
        target: {key: run[key] for key in ("name", "labels")} for target, run in chosen.items()
    }
    write_json(folder / "model.json", {"format": FORMAT, "paper": paper} | described)


class PaperModel:
    """Has the `predict` of the model that `train.py` saves. A target's rows go to its own run."""

    def __init__(self, folder: Path, manifest: Record, device: str | torch.device = "cpu") -> None:
        self._key = key_among([*manifest["domains"], *manifest["paper"]])
        self.runs = {self._key(target): run for target, run in manifest["paper"].items()}
        every = (label for run in self.runs.values() for label in run["labels"])
        self.labels: list[Value] = sorted(dict.fromkeys(every), key=strict_canonical)
        self.domains, self.unlabelled_domains = [*map(str, manifest["domains"])], list[str]()
        self.columns, self.header = dict(manifest["columns"]), bool(manifest["header"])
        self._names = {self._key(name): name for name in self.domains}
        self._unseen: set[str] = set()
        self._load = cache(lambda name: _network(folder / f"{Path(name).name}.pt", device))
        self._load(self.runs[""]["name"])

    def predict(
        self, texts: Iterable[str], domain: Value | Iterable[Value | None] | None = None
    ) -> tuple[list[Value], np.ndarray]:
        """A label for each text, and (texts, labels) probabilities."""
        if isinstance(texts, str):
            raise TypeError("texts must be a list of strings, not one string")
        texts = list(texts)
        several = isinstance(domain, Iterable) and not isinstance(domain, str)
        given: Any = domain if several else [domain] * len(texts)
        groups: dict[str, list[int]] = {}
        for row, (_, name) in enumerate(zip(texts, given, strict=True)):
            name = self.domains[0] if name is None and len(self.domains) == 1 else name
            groups.setdefault("" if name is None else self._key(name), []).append(row)
        if unseen := groups.keys() - self._names.keys() - self._unseen - {""}:
            self._unseen |= unseen
            names = ", ".join(map(repr, sorted(unseen)[:20]))
            notice(f"Training never saw {names}: a new domain uses the shared features alone.")
        probabilities = np.zeros((len(texts), len(self.labels)), np.float32)
        for key, rows in groups.items():
            run = self.runs.get(key, self.runs[""])
            network, read = self._load(run["name"])
            found = network.predict(read([texts[row] for row in rows]), self._names.get(key, ""))
            probabilities[np.ix_(rows, [*map(self.labels.index, run["labels"])])] = found.cpu()
        return [self.labels[best] for best in probabilities.argmax(1)], probabilities


def _network(file: Path, device: str | torch.device) -> tuple[Any, Any]:
    """A run's model, and the function that turns texts into its rows."""
    if not file.is_file():
        raise UserError(f"{file} is missing: copy the folder again, or retrain")
    network, vocabulary = load_weights(file)
    if network.kind == "cnn":
        return network.to(device), lambda texts: encode(map(spaced, texts), vocabulary)
    positions = {gram: place for place, gram in enumerate(vocabulary)}
    return network.to(device), lambda texts: count_grams(texts, positions)
