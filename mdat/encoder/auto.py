"""Picks a small pretrained encoder that suits a table's languages."""

import re
from collections.abc import Sequence
from pathlib import Path

AUTO = "auto"
ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
SAMPLE = 5000  # texts
KNOWN = 0.4  # a text is English if this share of its letters are in the English encoder's words
FOREIGN = 0.05  # the share of other texts that calls for the multilingual encoder
NO_WORDS = re.compile(r"\S*[@#/_\d]\S*")  # addresses, tags and codes are in no language


def choose_encoder(texts: Sequence[str]) -> tuple[str, str]:
    """The encoder's name, and a sentence that says why."""
    share = foreign_share(texts[:: len(texts) // SAMPLE + 1], english_words())
    if share > FOREIGN:
        why = f"about {share:.0%} of the texts do not look English, and it reads 50 languages"
        return MULTILINGUAL, f"The encoder is {MULTILINGUAL}: {why}."
    return ENGLISH, f"The encoder is {ENGLISH}: {1 - share:.0%} of the texts look English."


def foreign_share(texts: Sequence[str], english: set[str]) -> float:
    verdicts = []
    for text in texts:
        if words := re.findall(r"[^\W\d_]+", NO_WORDS.sub(" ", text[:1000]).lower()):
            known = sum(len(word) for word in words if word.isascii() and word in english)
            verdicts.append(known < KNOWN * sum(map(len, words)))
    return sum(verdicts) / max(len(verdicts), 1)


def english_words() -> set[str]:
    from mdat.encoder.encode import loading_encoder

    with loading_encoder(ENGLISH):
        from huggingface_hub import hf_hub_download

        return set(Path(hf_hub_download(ENGLISH, "vocab.txt")).read_text("utf-8").split())
