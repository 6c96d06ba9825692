"""The cache of parsed benchmark files changes nothing but the time."""

import pytest

from mdat import data
from mdat import text as tokens
from mdat.errors import UserError
from mdat.paper import formats, generated, parsed


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("MDAT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(parsed, "SMALL", 0)
    return tmp_path / "cache"


def counts(path, features=10):
    rows, labels = formats.read_svmlight(path, features)
    return rows.digest(), labels


def test_text_is_tokenised_once(small, monkeypatch):
    first = data.load_fdu(generated.DOMAINS, sample=True)
    monkeypatch.delattr(tokens, "tokenize")
    second = data.load_fdu(generated.DOMAINS, sample=True)
    assert (first.digest, first.vocabulary) == (second.digest, second.vocabulary)


def test_the_same_texts_in_other_roles_get_their_own_vocabulary():
    assert tokens.encode_all(["é é é"], ["b b b"])[1] == ["", "é"]
    assert tokens.encode_all(["é é é", "b b b"], [])[1] == ["", "é", "b"]
    rows, vocabulary = tokens.encode_all(["é é é"], ["b b b"])
    assert (rows.ids.tolist(), vocabulary) == ([1, 1, 1, 0, 0, 0], ["", "é"])


def test_counts_are_parsed_again_only_if_the_file_or_the_rules_change(tmp_path, monkeypatch):
    path = tmp_path / "counts"
    path.write_text("1 0:2 9:1.5\n-1\n")
    first = counts(path)
    with monkeypatch.context() as patch:
        patch.delattr(formats, "_parse_svmlight")
        assert counts(path) == first
    with pytest.raises(UserError, match="line 1"):
        counts(path, features=9)
    path.write_text("1 0:3 9:1.5\n-1\n")
    assert counts(path) != first


def test_a_damaged_or_unwritable_cache_gives_the_same_rows(tmp_path, cache, monkeypatch):
    path = tmp_path / "counts"
    path.write_text("1 0:2 9:1.5\n-1\n")
    first = counts(path)
    (kept,) = cache.rglob("*.npz")
    whole = kept.read_bytes()
    for damaged in (b"", b"text", whole[:-30], whole.replace(b"\x09\0\0\0", b"\x08\0\0\0")):
        assert damaged != whole
        kept.write_bytes(damaged)
        assert counts(path) == first
    monkeypatch.setenv("MDAT_CACHE", str(path))  # a file, where a folder should be
    assert counts(path) == first
