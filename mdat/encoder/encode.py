"""A pretrained sentence encoder, from texts to vectors. Needs the `encoder` extra."""

import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from mdat.encoder.feature_cache import cached_features, fingerprint
from mdat.encoder.products import quick_products
from mdat.encoder.texts import BATCH_TOKENS, PROBES, each_once, tidied, token_batches
from mdat.errors import UserError

PADDING = 100  # idle tokens that cost a CPU about as much as another pass does
KEPT_TOKENS = 8192  # a larger step keeps one batch's activations, and computes the others again
LONGEST = 256  # tokens of a text that a learning encoder reads, unless its own limit is lower
RATE, RATE_WIDTH = 1e-4, 384  # its learning rate, at all-MiniLM-L6-v2's width


@contextmanager
def loading_encoder(name: str) -> Iterator[None]:
    """Around the imports and the loading of a pretrained model: any failure is one line."""
    try:
        from transformers.utils.logging import disable_progress_bar, set_verbosity_error

        disable_progress_bar()
        set_verbosity_error()  # a checkpoint's own head is not used, and that is no news
        yield
    except ModuleNotFoundError:
        raise UserError(
            "a pretrained encoder needs the optional extra: run "
            "`pip install -r requirements-encoder.txt` in the mdat checkout"
        ) from None
    except Exception as error:  # the hub and the loaders have no error type in common
        cause = str(error).strip().partition("\n")[0]
        raise UserError(f"could not load the encoder {name}: {cause}") from None


class Encoder(nn.Module):
    """A sentence-transformers model, by hub name or folder. No code from the model is run."""

    def __init__(self, name: str, device: str | torch.device, prompt: str = "") -> None:
        super().__init__()
        self.prompt, self.blank = prompt, ""  # what goes before every text, and for an empty one
        with loading_encoder(name), torch.random.fork_rng([]):
            from sentence_transformers import SentenceTransformer

            torch.default_generator.manual_seed(0)  # for the weights that a checkpoint lacks
            self.model: Any = SentenceTransformer(name, device=str(device)).float()
            self.is_transformer = hasattr(self.model[0], "auto_model")
            if self.is_transformer:
                self._complete(self.model.tokenizer)
            self.width = self.encode([""]).shape[1]
        self.usual_rate = RATE * RATE_WIDTH / self.width  # a wider one takes smaller steps

    def _complete(self, tokenizer: Any) -> None:
        if len(tokenizer) <= len(tokenizer.all_special_ids):  # the library has made one up
            raise ValueError("it lacks its tokenizer's files: copy it again")
        # GPT-2's has nothing to pad with, and finds no token in an empty text.
        tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token or tokenizer.unk_token
        self.blank = "" if tokenizer.encode("") else tokenizer.pad_token

    @property
    def own_prompt(self) -> str:
        """What the model declares, and so puts before every text itself."""
        return self.model.prompts.get(self.model.default_prompt_name) or ""

    def tokens(self, texts: Sequence[str]) -> dict[str, Any]:
        """The library's own reading, so that templates, prompts and truncation are the model's."""
        tidy = [self.prompt + tidied(text) or self.blank for text in texts]
        return dict(self.model.preprocess(tidy, prompt=self.own_prompt))

    def embed(self, tokens: dict[str, Any]) -> Tensor:
        device = self.model.device
        moved = {key: x.to(device) if torch.is_tensor(x) else x for key, x in tokens.items()}
        return self.model(moved)["sentence_embedding"][:, : self.model.truncate_dim]

    def forward(self, texts: Sequence[str]) -> Tensor:
        """(texts, width), for learning and serving alike."""
        tokens, device = self.tokens(texts), self.model.device
        if not self.is_transformer or "attention_mask" not in tokens:
            return self.embed(tokens)
        mask = tokens["attention_mask"].bool()
        padding = PADDING if device.type == "cpu" else BATCH_TOKENS
        batches = token_batches(mask.sum(1).tolist(), padding)

        def vectors(places: list[int], seed: int | None = None) -> Tensor:
            if seed is not None:  # `checkpoint` would not replay dropout on a Mac's GPU
                torch.manual_seed(seed)
            used = mask[places].any(0)
            cut = {key: x[places][:, used] for key, x in tokens.items() if np.ndim(x) == 2}
            with quick_products(device, self.training):
                return self.embed(tokens | cut).float()

        if self.training:
            again = partial(checkpoint, vectors, use_reentrant=False)
            seeds = torch.randint(2**31, [len(batches)]).tolist()
            found = [*map(again if mask.sum() > KEPT_TOKENS else vectors, batches, seeds)]
        else:
            found = [*map(vectors, batches)]
        return torch.cat(found)[np.argsort(np.concatenate(batches))]

    @torch.no_grad()
    def encode(self, texts: Sequence[str]) -> np.ndarray:
        """(texts, width). The encoder cuts a long text off at its own limit."""
        self.eval()
        return each_once(texts, lambda part: self(part).cpu().numpy())

    def encode_cached(self, texts: Sequence[str]) -> np.ndarray:
        """`encode`, computing only the texts that the cache lacks."""
        keys = [hashlib.sha256(text.encode(errors="surrogatepass")).digest() for text in texts]
        by_length = dict(sorted(zip(keys, texts, strict=True), key=lambda pair: len(pair[1])))
        name = f"{self.fingerprint()}-{self._reading()}"
        return cached_features(name, keys, by_length, self.encode) if keys else self.encode([])

    def fingerprint(self) -> str:
        """Changes with the weights, pooling, length limit or prompt, but not with the name."""
        prompts = f"{self.prompt}\0{self.own_prompt}" if self.own_prompt else self.prompt
        return fingerprint(self.model, f"{self.model} {self.model.max_seq_length}{prompts}")

    def _reading(self) -> str:
        """Changes with the rest: lower-casing, a template, and how texts and vectors are cut."""
        ids = [x.tolist() for x in self.tokens(PROBES).values() if torch.is_tensor(x)]
        side = self.is_transformer and self.model.tokenizer.truncation_side
        return hashlib.sha256(f"{ids} {side} {self.width}".encode()).hexdigest()[:8]

    def let_learn(self) -> None:
        """Readies it for tuning, in which its table of tokens stays frozen."""
        if not self.is_transformer:
            raise UserError("this encoder is not a transformer, so it cannot learn: name another")
        self.model.max_seq_length = min(self.model.max_seq_length, LONGEST)
        self.model[0].auto_model.get_input_embeddings().requires_grad_(False)

    def save(self, folder: Path) -> None:
        """The copy is opened again, and refused if it answers otherwise."""
        self.model.save(str(folder), create_model_card=False)
        if getattr(self.model[0], "do_lower_case", False):  # the library reads it, but writes none
            path = folder / self.model[0].config_file_name
            path.write_text(json.dumps(json.loads(path.read_bytes()) | {"do_lower_case": True}))
        copy = Encoder(str(folder), self.model.device, self.prompt)
        found, right = copy.encode(PROBES), self.encode(PROBES)
        if copy._reading() != self._reading() or not np.allclose(found, right, 1e-3, 1e-4):
            raise UserError("this encoder gives other vectors once it is saved: name another")


def usual_prompt(name: str) -> str:
    """The e5 models were trained with this prefix, but their folders do not declare it."""
    e5 = re.search(r"(^|[\W_])e5-(small|base|large)(?!.*instruct)", Path(name).name.lower())
    return "query: " if e5 else ""


def training_encoder(name: str, device: str | torch.device) -> Encoder:
    """For a new model. Its prompt is its own for classification, its default, or the usual one."""
    encoder = Encoder(name, device)
    for purpose, prompt in encoder.model.prompts.items():
        if prompt and purpose.lower() == "classification":
            encoder.model.default_prompt_name = purpose  # which is saved with it
    if not encoder.own_prompt:
        encoder.prompt = usual_prompt(name)
    return encoder
