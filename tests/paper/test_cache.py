"""A cache folder that can be read and not written, as in a container or on a shared disk."""

import os
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
import torch

from mdat import train_fdu
from mdat.fast import build
from mdat.paper import vectors
from mdat.text import learn_vocabulary

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions")
NOBODY = 65534


@pytest.fixture
def cache(monkeypatch):
    """Not under `tmp_path`, which only its owner may enter."""
    with tempfile.TemporaryDirectory() as folder:
        monkeypatch.setenv("MDAT_CACHE", folder)
        yield Path(folder)


@contextmanager
def read_only(folder):
    """Permissions do not bind root, so root acts as another user meanwhile."""
    for path in [folder, *folder.rglob("*")]:
        path.chmod(0o555)
    user = os.geteuid()
    os.seteuid(user or NOBODY)
    try:
        with pytest.raises(PermissionError):
            (folder / "new").touch()
        yield
    finally:
        os.seteuid(user)


def test_word2vec_is_read_from_it_or_else_trained_and_not_kept(cache, monkeypatch, capsys):
    monkeypatch.setattr(
        vectors, "_skip_gram", lambda _, words, *a, **k: torch.eye(len(words)).numpy()
    )
    (known, rows), (new, others) = (learn_vocabulary([text] * 5) for text in ("a b c", "d e"))
    first = vectors.word2vec(rows, known)
    capsys.readouterr()
    with read_only(cache):
        assert torch.equal(vectors.word2vec(rows, known), first) and not capsys.readouterr().err
        assert len(vectors.word2vec(others, new)) == 3
    assert "could not be kept" in capsys.readouterr().err


@pytest.mark.slow
def test_the_fdu_script_runs_from_a_filled_one(cache, tiny, monkeypatch, capsys):
    flags = ["--sample", "--epochs", "1", "--domains", "cars"]
    built = build.kernels.__wrapped__()
    train_fdu.main(flags)
    first = capsys.readouterr()
    train_fdu.main(flags)  # imports what reads the cache: the other user may have no right to
    capsys.readouterr()
    with read_only(cache):
        assert (build.kernels.__wrapped__() is None) == (built is None)
        train_fdu.main(flags)
    out, err = capsys.readouterr()
    assert out == first.out and "word2vec" in first.err and "word2vec" not in err
