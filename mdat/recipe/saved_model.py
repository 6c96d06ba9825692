"""A trained model that labels text, and the folder that it is kept in (docs/formats.md).

model = load_model("model/")
labels, probabilities = model.predict(["it runs fast"], domain="phones")
"""

import hashlib
import json
import re
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import safetensors.torch
import torch

from mdat.errors import UserError, notice
from mdat.names import Value, canonical
from mdat.pretrained.encode import Encoder
from mdat.recipe.count_model import UNSEEN, CountModel, Inputs
from mdat.recipe.ngrams import Ngrams
from mdat.storage import atomic_write, write_json

FORMAT = 1
MANIFEST = "model.json"
PART = re.compile(r"weights-[0-9a-f]{16}\.safetensors|encoder-[0-9a-f]{16}(\.partial)?")
DESCRIBED = dict(labels=list, domains=list, unlabelled_domains=list, columns=dict, header=bool)
CHUNK = 1024  # texts turned into features at once


@dataclass
class Model:
    """`labels` names the columns of the probabilities. `domains` have a private extractor."""

    network: CountModel
    ngrams: Ngrams
    encoder: Encoder | None
    labels: list[Value]
    domains: list[str]
    unlabelled_domains: list[str]  # seen in training, but with no labels to fit an extractor to
    columns: dict[str, str]  # where training found the text, the label and the domain
    header: bool
    _warned: bool = field(default=False, init=False, repr=False)

    def predict(
        self, texts: Iterable[str], domain: Value | Iterable[Value | None] | None = None
    ) -> tuple[list[Value], np.ndarray]:
        """A label for each text, and (texts, labels) probabilities.

        `domain` is one name, or one for each text. A domain that training never saw gets the
        shared features alone; so does None, unless the model has only one domain.
        """
        if isinstance(texts, str):
            raise TypeError("texts must be a list of strings, not one string")
        texts = list(texts)
        for row, text in enumerate(texts):
            if not isinstance(text, str):
                raise TypeError(f"texts[{row}] is {text!r}, not a string; use '' for a gap")
        if isinstance(domain, Iterable) and not isinstance(domain, str):
            names = list(domain)
        else:
            names = [domain] * len(texts)
        if len(names) != len(texts):
            raise ValueError(f"{len(texts)} texts, but {len(names)} domains")
        domains = self._number(names)
        probabilities = np.empty((len(texts), len(self.labels)), np.float32)
        for start in range(0, len(texts), CHUNK):
            part = slice(start, start + CHUNK)
            chunk = texts[part]
            encoded = self.encoder.encode(chunk) if self.encoder else torch.empty(len(chunk), 0)
            inputs = Inputs(self.ngrams.count(chunk), domains[part], encoded)
            probabilities[part] = self.network.predict(inputs)
        return [self.labels[best] for best in probabilities.argmax(1)], probabilities

    def _number(self, names: Sequence[Value | None]) -> torch.Tensor:
        known: dict[str | None, int] = {canonical(name): UNSEEN for name in self.unlabelled_domains}
        known |= {canonical(name): number for number, name in enumerate(self.domains)}
        known[None] = 0 if len(known) == 1 else UNSEEN
        keys = [None if name is None else canonical(name) for name in names]
        unseen = [name for name, key in zip(names, keys, strict=True) if key not in known]
        if unseen and not self._warned:
            self._warned = True
            notice(
                f"Training never saw the domain {str(unseen[0])!r}: like any new one, it uses "
                f"the shared features alone. Trained on: {', '.join(self.domains[:20])}."
            )
        return torch.tensor([known.get(key, UNSEEN) for key in keys], dtype=torch.long)

    def save(self, folder: Path) -> None:
        """Write the parts under new names, then switch the manifest to them in one step."""
        folder.mkdir(parents=True, exist_ok=True)
        tensors = {name: value.cpu() for name, value in self.network.state_dict().items()}
        content = safetensors.torch.save(tensors | {"ngrams": torch.from_numpy(self.ngrams.hashes)})
        weights = _weights_name(content)
        with atomic_write(folder / weights) as file:
            file.write(content)
        encoder = f"encoder-{self.encoder.fingerprint()}" if self.encoder else None
        if self.encoder and not (folder / str(encoder)).exists():
            self.encoder.save(folder / f"{encoder}.partial")
            (folder / f"{encoder}.partial").rename(folder / str(encoder))
        manifest = {"format": FORMAT, "weights": weights, "encoder": encoder}
        described = {name: getattr(self, name) for name in DESCRIBED}
        write_json(folder / MANIFEST, manifest | described | {"network": self.network.config})
        for path in folder.iterdir():
            if PART.fullmatch(path.name) and path.name not in (weights, encoder):
                shutil.rmtree(path) if path.is_dir() else path.unlink()


def load_model(folder: str | Path, device: str | torch.device = "cpu") -> Model:
    """The model that `train.py` saved in `folder`, wherever it was trained."""
    folder = Path(folder).expanduser()
    if folder.is_file():
        raise UserError(f"{folder} is a file: the model's folder comes first, then the table")
    if not (folder / MANIFEST).is_file():
        unfinished = (folder / "resume").is_dir()
        cure = "name the --out of train.py on a table, or a seed-N in that of --benchmark fdu"
        cure = "repeat the training command to finish it" if unfinished else cure
        raise UserError(f"{folder} holds no finished model (no {MANIFEST}): {cure}")
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        if manifest["format"] > FORMAT:
            raise UserError(
                f"{folder} has format {manifest['format']}, from a newer mdat; this one reads up "
                f"to {FORMAT}: upgrade it"
            )
        parts = [manifest["weights"], *filter(None, [manifest["encoder"]])]
        if missing := [p for p in parts if not (PART.fullmatch(p) and (folder / p).exists())]:
            raise ValueError(f"{missing[0]} is missing")
        content = (folder / manifest["weights"]).read_bytes()
        if _weights_name(content) != manifest["weights"]:
            raise ValueError(f"{manifest['weights']} does not match its checksum")
        tensors = safetensors.torch.load(content)
        ngrams = Ngrams(tensors.pop("ngrams").numpy())
        with torch.device("meta"):  # no memory, and no draw from the caller's random numbers
            network = CountModel(**manifest["network"])
        network.load_state_dict(tensors, assign=True)
        described = {name: manifest[name] for name in DESCRIBED}
        if wrong := [name for name, kind in DESCRIBED.items() if type(described[name]) is not kind]:
            raise ValueError(f"{wrong[0]!r} in {MANIFEST} is not as it was written")
        sizes = len(described["labels"]), len(described["domains"])
        if sizes != (network.config["classes"], network.config["domains"]):
            raise ValueError("its labels or domains do not match its weights")
    except (ValueError, LookupError, TypeError, RuntimeError) as error:
        cause = str(error) if type(error) is ValueError else f"{MANIFEST} is not as it was written"
        raise UserError(f"{folder} is damaged ({cause}): copy it again, or retrain") from None
    device = torch.device(device)
    encoder = Encoder(str(folder / parts[1]), device) if parts[1:] else None
    return Model(network.to(device).eval(), ngrams, encoder, **described)


def _weights_name(content: bytes) -> str:
    return f"weights-{hashlib.sha256(content).hexdigest()[:16]}.safetensors"
