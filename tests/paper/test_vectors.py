import re
import struct
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from unittest.mock import Mock

import pytest
import torch
from torch.testing import assert_close

from mdat import train_fdu
from mdat.errors import UserError
from mdat.paper import generated, vectors
from mdat.text import encode, learn_vocabulary

VOCABULARY = ["", "good", "café"]
ENTRIES = {"good": (4, 1, 5), "other": (9, 9, 9), "café": (-2, 1, -3)}
GLOVE = "".join(f"{word} {a} {b} {c}\n" for word, (a, b, c) in ENTRIES.items())
BINARY = b"3 3\n" + b"".join(
    word.encode() + b" " + struct.pack("<3f", *vector) + b"\n" for word, vector in ENTRIES.items()
)
FILES = {
    "glove": GLOVE.encode(),
    "word2vec text": f"3 3\n{GLOVE}".encode(),
    "word2vec binary": BINARY,
    "windows": f"3 3\n{GLOVE}\n".replace("\n", " \r\n").encode("utf-8-sig"),
    "tabs": GLOVE.replace(" ", "\t").encode(),
    "words with spaces": f"{GLOVE}. . . 1 2 3\n".encode(),
    "cased": f"Good 7 7 7\n{GLOVE}GOOD 8 8 8\n".replace("café", "Café").encode(),
}


@pytest.mark.parametrize("kind", FILES)
def test_every_format_gives_the_same_centred_unit_vectors(tmp_path, kind):
    (tmp_path / "vectors").write_bytes(FILES[kind])
    expected = torch.tensor([[0, 0, 0], [0.6, 0, 0.8], [-0.6, 0, -0.8]])
    assert_close(vectors.read_vectors(tmp_path / "vectors", VOCABULARY), expected)


def test_a_word_that_the_file_lacks_gets_the_same_random_vector_each_time(tmp_path):
    (tmp_path / "vectors").write_text(GLOVE, encoding="utf-8")
    one, two = (vectors.read_vectors(tmp_path / "vectors", [*VOCABULARY, "new"]) for _ in "12")
    assert torch.equal(one, two) and one[3].norm().item() == pytest.approx(1)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "line 1"),
        (b"good 1 2 3\nbad 1 2\n", "line 2"),
        (b"good 1 2 3\nbad 0.1 2 3 4\n", "line 2"),
        (b"good 1 nan 3\n", "not finite"),
        (b"unknown 1 2 3\n", "none of the corpus's words"),
        (f"4 3\n{GLOVE}".encode(), "cut short"),
        (BINARY[:-9], "cut short"),
        (b"PK\x03\x04\xff\xfe", "archive"),
        (GLOVE.encode("utf-16"), "UTF-8"),
    ],
)
def test_a_bad_file_gets_its_cause(tmp_path, content, cause):
    (tmp_path / "vectors").write_bytes(content)
    with pytest.raises(UserError, match=cause):
        vectors.read_vectors(tmp_path / "vectors", VOCABULARY)


@pytest.mark.slow
def test_word2vec_is_cached_until_the_corpus_or_the_settings_change(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("MDAT_CACHE", str(tmp_path))
    texts, _ = generated.reviews("cars", "test")
    vocabulary, _ = learn_vocabulary(texts)

    def trained(texts):
        table = vectors.word2vec(encode(texts, vocabulary), vocabulary)
        return table, "Training word2vec" in capsys.readouterr().err

    (first, cold), (second, again) = trained(texts), trained(texts)
    assert cold and not again and torch.equal(first, second)
    assert_close(first.norm(dim=1), (torch.arange(len(vocabulary)) > 0).float())

    (cached,) = tmp_path.rglob("*.npy")
    cached.write_bytes(cached.read_bytes()[:200])
    repaired, again = trained(texts)
    assert again and torch.equal(first, repaired)

    assert trained([*texts, "the car"])[1]
    monkeypatch.setitem(vectors.WORD2VEC, "window", 2)
    assert trained(texts)[1]


@pytest.mark.slow
def test_word2vec_learns_and_does_not_depend_on_its_threads(tmp_path, monkeypatch):
    texts = [" ".join(f"{'ab'[n % 2]}{(n * k) % 7}" for k in range(9)) for n in range(600)]
    vocabulary, rows = learn_vocabulary(texts)
    found = []
    for threads in (1, 2):
        monkeypatch.setenv("MDAT_CACHE", str(tmp_path / str(threads)))
        monkeypatch.setattr(
            vectors, "ThreadPoolExecutor", lambda _, n=threads: ThreadPoolExecutor(n)
        )
        found.append(vectors.word2vec(rows, vocabulary, vectors.WORD2VEC | {"sample": 0}))
    assert torch.equal(*found)
    side = torch.tensor([word[0] == "a" for word in vocabulary[1:]])
    assert torch.equal(found[0][1:] @ found[0][1:].T > 0, side[:, None] == side)


@pytest.mark.slow
def test_a_long_word2vec_counts_the_training_in_and_does_not_change_it(
    tiny, run_script, tmp_path, monkeypatch, capsys
):
    monkeypatch.setenv("MDAT_CACHE", str(tmp_path))
    monkeypatch.setattr(vectors, "SLOW_TOKENS", 10)
    monkeypatch.setattr(vectors, "time", Mock(monotonic=count().__next__))  # a second an epoch
    monkeypatch.setattr("mdat.paper.command.time", Mock(monotonic=count(0, 60).__next__))
    cold, warm = (run_script(train_fdu, tmp_path / out, "--trials", 2) for out in ("cold", "warm"))
    left = re.findall(r"word2vec  epoch \S+  (\S+) left", capsys.readouterr().err)
    assert left == [f"08:0{second}" for second in range(7, -1, -1)]  # eight steps of a minute
    assert cold["runs"][0]["curves"] == warm["runs"][0]["curves"]


def test_whitening_evens_out_a_faint_direction_and_keeps_the_blank_zero():
    table = torch.randn(2000, 3) * torch.tensor([10, 1, 0.3]) + 5
    white = vectors.whiten(table, torch.ones(2000))
    assert white.var(0).tolist() == pytest.approx([1 / 3] * 3, abs=0.03)
    assert white.norm(dim=1).tolist() == pytest.approx([0] + [1] * 1999, abs=1e-5)
    assert (white[:, 2].sign() == (table[:, 2] - 5).sign()).float().mean() > 0.95
    assert vectors.whiten(torch.randn(3, 100), torch.ones(3)).isfinite().all()


def test_the_vocabulary_is_by_frequency_and_rare_words_are_blank():
    texts = ["b a rare", "", "A c b", "c a b c c"]
    vocabulary, rows = learn_vocabulary(texts)
    assert vocabulary == ["", "c", "b", "a"]  # a tie goes to the word seen first
    assert (
        rows.ids[:3].tolist() == [2, 3, 0] and rows.digest() == encode(texts, vocabulary).digest()
    )
    assert learn_vocabulary([""])[0] == [""]
