"""The `--out` folder of a paper's script on a table, as a model that `predict.py` can use."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch

from mdat.checkpoints import load_weights
from mdat.errors import UserError, notice
from mdat.model.folder import Stored, write_manifest
from mdat.paper.features import count_grams, spaced
from mdat.paper.folder import Folder
from mdat.rows import Rows
from mdat.table.names import strict_canonical
from mdat.text import encode


def save_manifest(folder: Folder, table: Any) -> None:
    """Names each target's run, and one for all other rows: the best on development rows."""
    kept = [run for run in folder.runs if run.get("weights", True)]
    if not (kept and folder.path):
        return
    ranked = sorted(kept, key=lambda run: -run["dev_accuracy"])
    chosen = {run.get("target", ""): run for run in reversed(ranked)} | {"": ranked[0]}
    paper = {
        target: {key: run[key] for key in ("name", "labels")} for target, run in chosen.items()
    }
    every = dict.fromkeys(label for run in chosen.values() for label in run["labels"])
    manifest = {"kind": PaperBackend.kind, "paper": paper, "domains": folder.domains}
    manifest |= {"labels": sorted(every, key=strict_canonical), "unlabelled_domains": []}
    write_manifest(folder.path, manifest | {"columns": table.columns, "header": table.header})
    if all(run.get("model", True) for run in kept):
        notice(f"Saved a model for predict.py in {folder.path}.")
    else:
        notice(f"Saved your own model in {folder.path}, for load_weights and not for predict.py.")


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

    def scores(self, texts: Any, slots: np.ndarray, cached: bool) -> np.ndarray:
        found = np.zeros((len(texts), len(self.labels)), np.float32)
        for slot in np.unique(slots):
            rows, run = np.flatnonzero(slots == slot), self.runs[slot]
            network, read = self._load(run["name"])
            own = network.predict(read([texts[row] for row in rows]), self.domains[slot])
            found[np.ix_(rows, [*map(self.labels.index, run["labels"])])] = own.cpu()
        return np.log(found.clip(1e-30))  # a run may lack a class

    def stored(self) -> Stored:
        raise UserError("a model of the paper's scripts is not saved again: copy its folder")

    @staticmethod
    def restore(stored: Stored) -> "PaperBackend":
        return PaperBackend(stored)


def _network(file: Path, device: str | torch.device) -> tuple[Any, Callable]:
    """A run's model, and the function that turns texts into its rows."""
    if not file.is_file():
        raise UserError(f"{file} is missing: copy the folder again, or retrain")
    network, vocabulary = load_weights(file)
    if network.kind == "encoder":
        return network.to(device), Rows.from_texts
    if network.kind == "cnn":
        return network.to(device), lambda texts: encode(map(spaced, texts), vocabulary)
    positions = {gram: place for place, gram in enumerate(vocabulary)}
    return network.to(device), lambda texts: count_grams(texts, positions)
