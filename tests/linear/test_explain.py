"""Where a text's n-grams stand, and why a model gives the answer that it does."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import torch
from fitting import fit
from hypothesis import given, settings
from hypothesis import strategies as st

import mdat
import predict
from mdat.errors import UserError
from mdat.linear import hashing
from mdat.linear.spans import spans
from mdat.model.loaded import Loaded
from mdat.table.names import normalise

# Accents, ligatures, a sharp s, Korean letters that merge, half-width kana, and odd spaces.
AWKWARD = (
    "ae\u0301\u0323 \ufb01\xdf\u0130\u1100\u1161\u11a8\uff76\uff9e\xa8\xa0\t\u2019\u4e2d\xbd.A"
)
TEXTS = st.text(AWKWARD, max_size=20) | st.text(max_size=20)


@settings(max_examples=100)
@given(TEXTS)
def test_each_ngram_is_found_again_in_its_span(text):
    found = spans(text, characters=True)
    assert np.array_equal(found.hashes, hashing.ngrams([f" {normalise(text)} "], True)[1])
    parts = [f" {normalise(text[slice(*found.span(n))])} " for n in range(len(found.hashes))]
    rows, hashes = hashing.ngrams(parts, True)
    assert set(rows[hashes == found.hashes[rows]]) == set(range(len(parts)))


def test_a_phrase_is_spelled_as_the_user_wrote_it():
    found = spans("  NOT \t so\xa0\ufb01ne, Cafe\u0301")
    phrases = [found.phrase(item) for item in range(len(found.hashes))]
    assert phrases[:6] == ["NOT", "so", "\ufb01ne", ",", "Cafe\u0301", "NOT \t so"]
    assert "NOT ... \ufb01ne" in phrases


ROWS = [
    (f"{start} {phrase}", label, domain)
    for start in ("it", "this one", "mine", "the Caf\xe9's", "\ufb01rst, it", "a.e")
    for domain, fast in (("phones", "good"), ("batteries", "bad"))
    for phrase, label in (
        ("runs fast", fast),
        ("is great", "good"),
        ("is not so great", "bad"),
        ("came today", "neutral"),
    )
]
WORDS = st.lists(st.sampled_from("it RUNS fast not so great \ufb01rst , CAF\xc9".split()))


class Lengths:
    """An encoder whose features are easy to make."""

    def encode(self, texts):
        return torch.tensor([[len(text) / 9, text.count("a"), 1] for text in texts])

    encode_cached = encode


@cache
def trained(classes=3, encoded=False):
    rows = [row for row in ROWS if classes == 3 or row[1] != "neutral"]
    return Loaded(fit(*zip(*rows, strict=True), encoder=Lengths() if encoded else None))


@settings(max_examples=80)
@given(
    text=TEXTS | WORDS.map("  ".join),
    domain=st.sampled_from(["phones", "batteries", None]),
    kind=st.sampled_from([(2, False), (3, False), (3, True)]),
)
def test_the_parts_add_up_to_the_log_odds_that_predict_gives(text, domain, kind):
    model = trained(*kind)
    why, shares = model.explain(text, domain), model.predict_proba([text], domain)[0]
    assert why.label == model.predict([text], domain)[0] != why.rival
    for parts in (why.parts, why.strongest(2)):
        assert sum(p.shared + p.private for p in parts) == pytest.approx(why.score, abs=1e-5)
    second, first = np.sort(shares)[-2:]
    assert why.score == pytest.approx(np.log(first / second), abs=1e-4)
    assert [p.phrase for p in why.parts if p.start is None].count("[encoder]") == kind[1]
    assert domain or not any(abs(part.private) > 1e-6 for part in why.parts)
    for part in (part for part in why.parts if part.start is not None):
        first, _, last = part.phrase.partition(" ... ")
        assert text[part.start : part.end].startswith(first) and text[: part.end].endswith(last)


def test_a_phrase_that_flips_does_so_in_its_private_part():
    text = "  It RUNS\xa0fast"
    for domain, label in (("phones", "good"), ("batteries", "bad")):
        why = trained(2).explain(text, domain)
        (part,) = (part for part in why.parts if part.phrase == "RUNS\xa0fast")
        assert (why.label, part.start, part.end) == (label, 5, 14)
        assert part.private > abs(part.shared)
        assert repr(why).startswith(f"{label!r} (") and "RUNS fast" in repr(why)


def test_predict_writes_the_reasons_as_json_or_as_text(tmp_path):
    trained().save(tmp_path / "model")
    (tmp_path / "new.csv").write_text("text,domain\n=it runs fast,batteries\n,phones\n")
    for out in ("out.jsonl", "out.csv"):
        places = tmp_path / "model", tmp_path / "new.csv", "--out", tmp_path / out
        predict.main([*map(str, places), "--explain"])
    row, empty = map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())
    why = row["explanation"]
    assert why["label"] == row["prediction"] == "bad" and len(why["parts"]) == 6
    total = sum(part["shared"] + part["private"] for part in why["parts"])
    assert total == pytest.approx(why["score"], abs=1e-4)
    best = why["parts"][0]
    assert row["text"][best["start"] : best["end"]] == best["phrase"]
    assert empty["prediction"] is empty["explanation"] is None
    line = f"by {why['score']:.2f}: {best['phrase']!r} at {best['start']}:{best['end']} +"
    assert line in (tmp_path / "out.csv").read_text()


def test_a_network_says_that_it_cannot_explain(refusal, tmp_path):
    folder = Path(__file__).parents[1] / "model-v1"
    assert "is a network" in refusal(predict.main, folder, "--explain", "--out", tmp_path / "a.csv")
    with pytest.raises(UserError, match="only the default, linear model can explain"):
        mdat.load(folder).explain("fine")
