"""Features from a frozen pretrained sentence encoder, cached on disk. Needs the `encoder` extra."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from mdat.encoder.feature_cache import cached_features, fingerprint
from mdat.errors import UserError


@contextmanager
def loading_encoder(name: str) -> Iterator[None]:
    """Around the imports and the loading of a pretrained model: any failure is one line."""
    try:
        from transformers.utils.logging import disable_progress_bar

        disable_progress_bar()
        yield
    except ModuleNotFoundError:
        raise UserError(
            "a pretrained encoder needs the optional extra: run "
            "`pip install -r requirements-encoder.txt` in the mdat checkout"
        ) from None
    except Exception as error:  # the hub and the loaders have no error type in common
        cause = str(error).strip().partition("\n")[0]
        raise UserError(f"could not load the encoder {name}: {cause}") from None


def usual_prompt(name: str) -> str:
    """The e5 models were trained with this prefix, but their folders do not declare it."""
    e5 = re.search(r"(^|[\W_])e5-(small|base|large)(?!.*instruct)", Path(name).name.lower())
    return "query: " if e5 else ""


class Encoder:
    """A sentence-transformers model, by hub name or folder. No code from the model is run."""

    def __init__(self, name: str, device: str | torch.device, prompt: str = "") -> None:
        self.prompt = prompt  # put before every text
        with loading_encoder(name):
            from sentence_transformers import SentenceTransformer

            self.model = SentenceTransformer(name, device=str(device)).float()
            tokenizer = self.model.tokenizer
        # Where its files are missing, the library makes up a tokenizer that knows no word.
        if hasattr(tokenizer, "all_special_ids") and len(tokenizer) <= len(
            tokenizer.all_special_ids
        ):
            raise UserError(f"the encoder {name} lacks its tokenizer's files: copy it again")

    @property
    def own_prompt(self) -> str:
        """What the model declares, and so puts before every text itself."""
        return self.model.prompts.get(self.model.default_prompt_name) or ""

    def fingerprint(self) -> str:
        """Changes with the weights, pooling, length limit or prompt, but not with the name."""
        prompts = f"{self.prompt}\0{self.own_prompt}" if self.own_prompt else self.prompt
        return fingerprint(self.model, f"{self.model} {self.model.max_seq_length}{prompts}")

    def encode(self, texts: Sequence[str]) -> Tensor:
        """(texts, dimension). The encoder cuts a long text off at its own limit."""
        tidy = [" ".join(text.encode(errors="replace").decode().split()) for text in texts]
        tidy = [self.prompt + text for text in tidy]
        longest = max(map(len, tidy), default=0) + 1
        on_cpu = self.model.device.type == "cpu"  # where a batch should fit the cache
        size = int(np.clip(4000 // longest, 2, 32)) if on_cpu else 32
        vectors = self.model.encode(tidy, batch_size=size, show_progress_bar=False)
        return torch.from_numpy(np.asarray(vectors))

    def encode_cached(self, texts: Sequence[str]) -> Tensor:
        """`encode`, computing only the texts that the cache lacks."""
        keys = [hashlib.sha256(text.encode(errors="surrogatepass")).digest() for text in texts]
        by_length = sorted(zip(keys, texts, strict=True), key=lambda pair: len(pair[1]))
        return cached_features(self.fingerprint(), keys, dict(by_length), self.encode)

    def save(self, folder: Path) -> None:
        self.model.save(str(folder), create_model_card=False)


def training_encoder(
    name: str | None, device: str | torch.device, prompted: bool = True
) -> Encoder | None:
    """The encoder of a new model, if it is to have one.

    Its prompt is the one that it declares for classification, or its default, or the usual one.
    """
    if not name:
        return None
    encoder = Encoder(name, device)
    if prompted and encoder.model.prompts.get("classification"):
        encoder.model.default_prompt_name = "classification"  # which is saved with it
    if prompted and not encoder.own_prompt:
        encoder.prompt = usual_prompt(name)
    return encoder
