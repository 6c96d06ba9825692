"""Tunes an encoder on a table's labelled rows, under linear heads that are then dropped."""

import hashlib
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from tqdm import tqdm

from mdat.encoder.encode import Encoder
from mdat.storage import atomic_write
from mdat.table.table import Table

SORTED = 25  # batches are cut from runs of this many batches' rows, sorted by length
WARM_UP = 0.1  # of the steps; the rates then fall to zero


@dataclass(frozen=True)
class Tuning:
    head_rate: float = 1e-3
    head_steps: int = 300  # of the heads alone, so that their first errors do not wreck the rest
    batch_size: int = 32
    passes: int = 3  # over the rows; more, if these would not make `least_steps`
    least_steps: int = 60
    held_share: float = 1 / 6  # of the labelled texts, which judge and calibrate the result
    most_held: int = 2000
    # With fewer different labelled texts than either of these, the encoder stays frozen.
    least_texts: int = 200
    least_per_class: int = 20


def tune(
    frozen: Encoder, table: Table, rows: np.ndarray, tuning: Tuning, seed: int, resume: Path | None
) -> Encoder:
    """A tuned copy. With a folder to `resume` from, each pass is kept there."""
    encoder, device, texts = deepcopy(frozen), frozen.model.device, table.inputs(rows)
    encoder.let_learn()
    several, classes = table.label_sets is not None, len(table.labels)
    truth = table.label_of if table.label_sets is None else table.label_sets[:, :classes]
    weights = np.ones(len(rows)) if table.weights is None else table.weights[rows]
    arrays = truth[rows], table.domain_of[rows], (weights / weights.mean()).astype(np.float32)
    targets, domains, row_weights = (torch.tensor(array, device=device) for array in arrays)
    # A shared head, and then a private one for each domain; each row ends with its bias.
    heads = nn.Parameter(torch.zeros(1 + len(table.domains), classes, encoder.width + 1).to(device))

    def descend(optimizer: torch.optim.Optimizer, vectors: Tensor, batch: np.ndarray) -> None:
        vectors = F.pad(F.layer_norm(vectors, [encoder.width]), (0, 1), value=1)
        logits = torch.einsum("rcw,rw->rc", heads[0] + heads[1 + domains[batch].long()], vectors)
        if several:
            each = F.binary_cross_entropy_with_logits(
                logits, targets[batch].float(), reduction="none"
            )
            losses = each.sum(1)
        else:
            losses = F.cross_entropy(logits, targets[batch].long(), reduction="none")
        (losses * row_weights[batch]).mean().backward()
        optimizer.step()
        optimizer.zero_grad()

    vectors, alone = frozen.encode_cached(texts), torch.optim.Adam([heads], tuning.head_rate)
    for batch in np.random.RandomState(seed).randint(len(rows), size=(tuning.head_steps, 64)):
        descend(alone, torch.tensor(vectors[batch], device=device), batch)

    learning = nn.ParameterList([heads, *(p for p in encoder.parameters() if p.requires_grad)])
    groups: list = [{"params": [heads], "lr": tuning.head_rate}, {"params": [*learning][1:]}]
    optimizer = torch.optim.Adam(groups, encoder.usual_rate, fused=True)
    length = -(-len(rows) // tuning.batch_size)
    passes, done = max(tuning.passes, -(-tuning.least_steps // length)), 0
    inputs = frozen.fingerprint(), texts, [array.tolist() for array in arrays], tuning, seed
    path = (
        resume
        and resume
        / f"tuning-{hashlib.sha256(repr(inputs).encode()).hexdigest()[:16]}.checkpoint.pt"
    )
    if path and path.exists():
        done, *states = torch.load(path, "cpu")
        learning.load_state_dict(states[0])
        optimizer.load_state_dict(states[1])
    lengths, total = np.array([len(text) for text in texts]), passes * length
    encoder.train()
    with tqdm(None, "Tuning", total, False, initial=done * length, disable=None) as bar:
        for number in range(done, passes):
            torch.manual_seed(seed + number)  # so that a checkpoint needs no generator's state
            batches = like_lengths(lengths, tuning.batch_size, seed, number)
            for step, batch in enumerate(batches, number * length):
                pace = min(step / total / WARM_UP, (1 - step / total) / (1 - WARM_UP))
                optimizer.param_groups[0]["lr"] = pace * tuning.head_rate
                optimizer.param_groups[1]["lr"] = pace * encoder.usual_rate
                descend(optimizer, encoder([texts[row] for row in batch]), batch)
                bar.update()
            if path:
                path.parent.mkdir(parents=True, exist_ok=True)
                with atomic_write(path) as file:
                    torch.save([number + 1, learning.state_dict(), optimizer.state_dict()], file)
    return encoder.eval()


def like_lengths(lengths: np.ndarray, size: int, *key: int) -> list[np.ndarray]:
    """One pass over the rows, as batches in a random order. Each has rows of like length."""
    random = np.random.RandomState(key)
    order = random.permutation(len(lengths))
    order = order[np.lexsort((lengths[order], np.arange(len(order)) // (SORTED * size)))]
    return [order[start : start + size] for start in random.permutation(range(0, len(order), size))]
