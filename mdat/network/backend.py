"""The network as it is served, and as a format 1 folder holds it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from mdat.encoder.encode import Encoder
from mdat.model.folder import Stored
from mdat.model.model import MISMATCH
from mdat.network.count_model import CountModel, Inputs
from mdat.network.ngrams import Ngrams
from mdat.rows import Rows


@dataclass
class NetworkBackend:
    network: CountModel
    ngrams: Ngrams | None  # None on Amazon's ready-made counts
    encoder: Encoder | None = None
    kind = "network"

    def probabilities(self, texts: Any, slots: np.ndarray, cached: bool) -> np.ndarray:
        """Slots from 1 have a private extractor, unless their domain had no labels."""
        domains = np.where(slots > self.network.config["domains"], 0, slots) - 1
        encoded = torch.zeros(len(slots), 0)
        if self.encoder:
            encoded = (self.encoder.encode_cached if cached else self.encoder.encode)(texts)
        counts = self.ngrams.count(texts) if self.ngrams else as_rows(texts)
        return self.network.predict(Inputs(counts, torch.from_numpy(domains), encoded))

    def stored(self) -> Stored:
        assert self.ngrams
        state = {name: value.cpu().numpy() for name, value in self.network.state_dict().items()}
        manifest = {"format": 1, "network": self.network.config}
        return Stored(state | {"ngrams": self.ngrams.hashes}, manifest, self.encoder)

    @staticmethod
    def restore(stored: Stored) -> "NetworkBackend":
        named, config = stored.manifest, stored.manifest["network"]
        network, ngrams = restore(stored.arrays, config, stored.device)
        sizes = len(named["domains"]), len(named["labels"]), bool(stored.encoder)
        if sizes != (config["domains"], config["classes"], config["encoded"] > 0):
            raise ValueError(MISMATCH)
        return NetworkBackend(network, ngrams, stored.encoder)


def restore(
    arrays: dict[str, np.ndarray], config: dict[str, Any], device: str | torch.device
) -> tuple[CountModel, Ngrams]:
    tensors = {name: torch.tensor(array) for name, array in arrays.items()}
    ngrams = Ngrams(tensors.pop("ngrams").numpy())
    with torch.device("meta"):  # no memory, and no draw from the caller's random numbers
        network = CountModel(**config)
    network.load_state_dict(tensors, assign=True)
    if not (0 <= config["dropout"] <= 1 and np.isfinite(config["private_scale"])):
        raise ValueError("its network's settings are out of range")
    return network.to(device).eval(), ngrams


def as_rows(counts: Any) -> Rows:
    """From a scipy matrix."""
    ids, offsets = counts.indices.astype(np.int64), counts.indptr.astype(np.int64)
    return Rows.from_arrays(ids, offsets, counts.data)
