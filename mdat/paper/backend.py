"""The `--out` folder of a paper's script on a table, as a model that `predict.py` can use."""

from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np
import torch

from mdat.errors import UserError
from mdat.model.folder import FORMAT, MANIFEST, Stored
from mdat.models import SharedPrivateCNN, SharedPrivateMLP
from mdat.paper.features import count_grams, spaced
from mdat.paper.restore import restore_network
from mdat.paper.results import Record
from mdat.rows import Rows
from mdat.storage import write_json
from mdat.table.names import strict_canonical
from mdat.text import encode

NETWORKS = {"cnn": SharedPrivateCNN, "mlp": SharedPrivateMLP}


def save_manifest(folder: Path, runs: Sequence[Record], described: Record) -> None:
    """Names each target's run, and one for all other rows: the best on development rows."""
    ranked = sorted(runs, key=lambda run: -run["dev_accuracy"])
    chosen = {run.get("target", ""): run for run in reversed(ranked)} | {"": ranked[0]}
    paper = {
        target: {key: run[key] for key in ("name", "labels")} for target, run in chosen.items()
    }
    every = dict.fromkeys(label for run in chosen.values() for label in run["labels"])
    names = {"labels": sorted(every, key=strict_canonical), "unlabelled_domains": []}
    manifest = {"format": FORMAT, "kind": PaperBackend.kind, "paper": paper}
    write_json(folder / MANIFEST, manifest | names | described)


class PaperBackend:
    """A network for each run. A target's rows go to its own run."""

    kind = "paper"

    def __init__(self, stored: Stored) -> None:
        self.labels, self.domains = stored.manifest["labels"], ["", *stored.manifest["domains"]]
        runs = stored.manifest["paper"]
        self.runs = [runs.get(domain, runs[""]) for domain in self.domains]  # by slot
        self._load = cache(
            lambda name: _network(stored.folder / f"{Path(name).name}.pt", stored.device)
        )
        self._load(runs[""]["name"])

    def probabilities(self, texts: Any, slots: np.ndarray, cached: bool) -> np.ndarray:
        found = np.zeros((len(texts), len(self.labels)), np.float32)
        for slot in np.unique(slots):
            rows, run = np.flatnonzero(slots == slot), self.runs[slot]
            network, read = self._load(run["name"])
            own = network.predict(read([texts[row] for row in rows]), self.domains[slot])
            found[np.ix_(rows, [*map(self.labels.index, run["labels"])])] = own.cpu()
        return found

    def stored(self) -> Stored:
        raise UserError("a model of the paper's scripts is not saved again: copy its folder")

    @staticmethod
    def restore(stored: Stored) -> "PaperBackend":
        return PaperBackend(stored)


def _class_of(kind: str) -> Any:
    if kind == "encoder":  # which is imported only then
        return resolve_name("mdat.encoder.network:SharedPrivateEncoder")
    return NETWORKS.get(kind)


def _network(file: Path, device: str | torch.device) -> tuple[Any, Callable]:
    """A run's model, and the function that turns texts into its rows."""
    if not file.is_file():
        raise UserError(f"{file} is missing: copy the folder again, or retrain")
    network, vocabulary = restore_network(file, _class_of)
    if network.kind == "encoder":
        return network.to(device), Rows.from_texts
    if network.kind == "cnn":
        return network.to(device), lambda texts: encode(map(spaced, texts), vocabulary)
    positions = {gram: place for place, gram in enumerate(vocabulary)}
    return network.to(device), lambda texts: count_grams(texts, positions)
