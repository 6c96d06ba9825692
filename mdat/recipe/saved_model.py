"""A trained model that labels text, and the folder that it is kept in (docs/formats.md).

model = load_model("model/")
labels, probabilities = model.predict(["it runs fast"], domain="phones")

A linear model needs only numpy and safetensors. A network or an encoder imports torch.
"""

import hashlib
import json
import re
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

import numpy as np
import safetensors.numpy

from mdat.errors import UserError, notice
from mdat.files.columns import Layout
from mdat.names import Value, key_among
from mdat.recipe.features import Vocabulary
from mdat.recipe.inputs import is_frame, read_rows
from mdat.recipe.linear import Linear, probabilities
from mdat.storage import atomic_write, write_json

if TYPE_CHECKING:
    import torch

    from mdat.pretrained.encode import Encoder

FORMAT = 2  # of a linear model's folder; a network's is 1
MANIFEST = "model.json"
PART = re.compile(r"weights-[0-9a-f]{16}\.safetensors|encoder-[0-9a-f]{16}(\.partial)?")
DESCRIBED = dict(labels=list, domains=list, unlabelled_domains=list, columns=dict, header=bool)
CHUNK = 1024  # texts turned into features at once
NAMED = 20  # the most domains that a notice lists


@dataclass
class Model:
    """`labels` names the columns of the probabilities. Several threads may call `predict`."""

    network: Any  # a `Linear`, or the `CountModel` of `train.py --network`
    ngrams: Any  # the `Vocabulary` of the one, or the `Ngrams` of the other
    encoder: "Encoder | None"
    labels: list[Value]
    domains: list[str]
    unlabelled_domains: list[str]  # seen in training, but with no labels
    columns: dict[str, str]  # where training found the text, the label and the domain
    header: bool
    _warned: set[str | None] = field(default_factory=set, init=False, repr=False)

    def predict(
        self, texts: Iterable[str], domain: Value | Iterable[Value | None] | None = None
    ) -> tuple[list[Value], np.ndarray]:
        """A label for each text, and (texts, labels) probabilities.

        `domain` is one name, or one for each text. A domain that training never saw gets the
        shared features alone; so does None, unless the model has only one domain. A data
        frame is read by the columns that training used.
        """
        if is_frame(texts):
            texts, domain, _ = read_rows(texts, domain, Layout(trained=self.columns))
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
        found = self.probabilities(texts, self.slots(names))
        return [self.labels[best] for best in found.argmax(1)], found

    def slots(self, names: Sequence[Value | None]) -> np.ndarray:
        """Each domain's place among `domains` and `unlabelled_domains`, from 1; 0 for a new one."""
        trained = self.domains + self.unlabelled_domains
        key_of = key_among(trained)
        known: dict[str | None, int] = {key_of(name): n for n, name in enumerate(trained, 1)}
        known[None] = int(len(known) == 1)
        keys = [None if name is None else key_of(name) for name in names]
        unseen = {k: name for name, k in zip(names, keys, strict=True) if k not in known}
        new = [repr(str(name)) for key, name in unseen.items() if key not in self._warned]
        if new and len(self._warned) < NAMED:  # a column of ids must not flood the screen
            self._warned.update(unseen)
            notice(
                f"Training never saw the domain{'s' * (len(new) > 1)} {_listed(new)}. A new domain "
                f"uses the shared features alone. Trained on: {_listed(self.domains)}."
            )
        return np.array([known.get(key, 0) for key in keys], np.int64)

    def probabilities(
        self, texts: list[str], slots: np.ndarray, cached: bool = False
    ) -> np.ndarray:
        """(texts, labels). `cached` keeps an encoder's features on disk, as training does."""
        found = np.empty((len(texts), len(self.labels)), np.float32)
        for start in range(0, len(texts), CHUNK):
            part = slice(start, start + CHUNK)
            encoded = np.zeros((len(texts[part]), 0), np.float32)
            if self.encoder:
                encode = self.encoder.encode_cached if cached else self.encoder.encode
                encoded = encode(texts[part]).numpy()
            found[part] = self._chunk(texts[part], slots[part], encoded)
        return found

    def _chunk(self, texts: list[str], slots: np.ndarray, encoded: np.ndarray) -> np.ndarray:
        if not isinstance(self.network, Linear):
            from mdat.recipe.network import stored

            return stored.predict(self.network, self.ngrams, texts, slots, encoded)
        scores, start = [], 0
        for entries in self.ngrams.entries(texts):
            rows = slice(start, start + entries.height)
            scores.append(self.network.scores(entries, slots[rows], encoded[rows]))
            start = rows.stop
        return probabilities(np.concatenate(scores))

    def save(self, folder: str | Path) -> None:
        """Write the parts under new names, then switch the manifest to them in one step."""
        folder = Path(folder).expanduser()
        folder.mkdir(parents=True, exist_ok=True)
        if isinstance(self.network, Linear):
            arrays = self.network.arrays() | vars(self.ngrams)
            manifest = {"format": FORMAT, "prompt": self.encoder.prompt if self.encoder else ""}
        else:
            from mdat.recipe.network import stored

            arrays = stored.arrays(self.network, self.ngrams)
            manifest = {"format": 1, "network": self.network.config}
        content = safetensors.numpy.save({k: np.asarray(a, order="C") for k, a in arrays.items()})
        weights = _weights_name(content)
        with atomic_write(folder / weights) as file:
            file.write(content)
        encoder = f"encoder-{self.encoder.fingerprint()}" if self.encoder else None
        if self.encoder and not (folder / str(encoder)).exists():
            self.encoder.save(folder / f"{encoder}.partial")
            (folder / f"{encoder}.partial").rename(folder / str(encoder))
        described = {name: getattr(self, name) for name in DESCRIBED}
        write_json(
            folder / MANIFEST, manifest | {"weights": weights, "encoder": encoder} | described
        )
        for path in folder.iterdir():
            if PART.fullmatch(path.name) and path.name not in (weights, encoder):
                shutil.rmtree(path) if path.is_dir() else path.unlink()


def load_model(folder: str | Path, device: "str | torch.device" = "cpu") -> Model:
    """The model that `train.py` saved in `folder`. `device` is for a network or an encoder."""
    folder = Path(folder).expanduser()
    if folder.is_file():
        raise UserError(f"{folder} is a file: the model's folder comes first, then the table")
    if not folder.exists():
        raise UserError(f"{folder}: no such folder, so no finished model")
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
        if "paper" in manifest:  # from a paper's script on a table; it has `Model.predict`
            return resolve_name("mdat.paper.saved:PaperModel")(folder, manifest, device)
        return _restore(folder, manifest, device)
    except (ValueError, LookupError, TypeError, RuntimeError, ArithmeticError) as error:
        cause = str(error) if type(error) is ValueError else f"{MANIFEST} is not as it was written"
        raise UserError(f"{folder} is damaged ({cause}): copy it again, or retrain") from None


def _restore(folder: Path, manifest: dict[str, Any], device: "str | torch.device") -> Model:
    described = _described(manifest)
    parts = [manifest["weights"], *filter(None, [manifest["encoder"]])]
    if missing := [p for p in parts if not (PART.fullmatch(p) and (folder / p).exists())]:
        raise ValueError(f"{missing[0]} is missing")
    content = (folder / manifest["weights"]).read_bytes()
    if _weights_name(content) != manifest["weights"]:
        raise ValueError(f"{manifest['weights']} does not match its checksum")
    arrays, domains = safetensors.numpy.load(content), len(described["domains"])
    network: Any
    ngrams: Any
    if manifest["format"] == 1:
        from mdat.recipe.network import stored

        network, ngrams = stored.restore(arrays, manifest["network"], device)
        sizes = network.config["domains"], network.config["classes"]
        dimension, prompt = network.config["encoded"], ""
    else:
        network = Linear.from_arrays(arrays)
        ngrams = Vocabulary(arrays["hashes"], arrays["scales"], arrays["unknown_scales"])
        sizes, domains = network.bias.shape, domains + len(described["unlabelled_domains"]) + 1
        dimension, prompt = network.shared_encoded.shape[1], "" + manifest["prompt"]
    if sizes != (domains, len(described["labels"])) or bool(dimension) != bool(parts[1:]):
        raise ValueError("its labels, domains or encoder do not match its weights")
    encoder = None
    if dimension:
        from mdat.pretrained.encode import Encoder

        encoder = Encoder(str(folder / parts[1]), device, prompt)
    return Model(network, ngrams, encoder, **described)


def _described(manifest: dict[str, Any]) -> dict[str, Any]:
    """What the manifest says of the table, with the type of every value checked."""
    described = {name: manifest[name] for name in DESCRIBED}
    for name, kind in DESCRIBED.items():
        value = described[name]
        items = value.values() if type(value) is dict else value if type(value) is list else ()
        item = Value if name == "labels" else str
        if type(value) is not kind or not all(isinstance(found, item) for found in items):
            raise ValueError(f"{name!r} in {MANIFEST} is not as it was written")
    return described


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names[:NAMED]) + f" and {len(names) - NAMED} more" * (len(names) > NAMED)


def _weights_name(content: bytes) -> str:
    return f"weights-{hashlib.sha256(content).hexdigest()[:16]}.safetensors"
