"""How an encoder is given texts, under torch or as an ONNX graph."""

from collections.abc import Callable, Sequence

import numpy as np

BATCH_TOKENS = 2048  # at most, in one pass through a transformer
CHUNK = 512  # texts that are tokenised at once
# A saved or exported encoder must give these the vectors that its original does.
PROBES = "", "It runs FAST.", "Él dijo que  好 is awful", "Mine is great, " * 200 + "so it runs."


def each_once(texts: Sequence[str], encode: Callable[[list[str]], np.ndarray]) -> np.ndarray:
    """(texts, width). `encode` gets each distinct text once, among others of like length."""
    distinct = sorted(dict.fromkeys(texts), key=len) or [""]
    parts = [encode(distinct[start : start + CHUNK]) for start in range(0, len(distinct), CHUNK)]
    places = {text: place for place, text in enumerate(distinct)}
    return np.concatenate(parts)[[places[text] for text in texts]]


def tidied(text: str) -> str:
    """With single spaces, and no lone surrogate, which a tokenizer would refuse."""
    return " ".join(text.encode(errors="replace").decode().split())


def token_batches(lengths: Sequence[int], padding: int) -> list[list[int]]:
    """Places in `lengths`, longest first. A batch holds at most `padding` idle tokens."""
    batches: list[list[int]] = []
    width = idle = 0
    for place in sorted(range(len(lengths)), key=lambda place: -lengths[place]):
        idle += width - lengths[place]
        if not batches or idle > padding or width * (len(batches[-1]) + 1) > BATCH_TOKENS:
            batches.append([])
            width, idle = lengths[place], 0
        batches[-1].append(place)
    return batches
