import pytest

from mdat import data, msuda, train_amazon, train_fdu
from mdat.paper import generated, report
from mdat.paper.folder import Folder


@pytest.fixture
def small(monkeypatch):
    """Shrinks the scripts' networks and the sample, and spares them the compiler and the plot."""
    monkeypatch.setenv("MDAT_COMPILE", "0")
    monkeypatch.setattr(generated, "ROWS", {"train": 210, "test": 20, "unlabel": 10})
    monkeypatch.setattr(report, "find_spec", lambda _: None)
    monkeypatch.setattr(train_fdu, "KERNELS", 4)
    for script in (train_amazon, msuda):
        monkeypatch.setattr(script, "HIDDEN", (16, 8))
        monkeypatch.setattr(script, "BATCH_SIZE", 32)


@pytest.fixture
def tiny(small, monkeypatch):
    monkeypatch.setattr(data.Dataset, "steps_per_epoch", lambda *_: 2)


@pytest.fixture
def one_run(tmp_path):
    """For each script, the flags of a single run that needs no word2vec."""
    (file := tmp_path / "vectors.txt").write_text("great 1 2 3\nawful -1 0 2\n")
    flags = ["--folds", "0"], ["--embeddings", str(file)], ["--target", "cars"]
    return dict(zip((train_amazon, train_fdu, msuda), flags, strict=True))


@pytest.fixture
def interrupt():
    """Runs a command, and presses Ctrl-C just after it has saved so many checkpoints."""

    def run(command, saves=1):
        save, done = Folder.save_checkpoint, []

        def then_stop(*args):
            done.append(save(*args))
            if len(done) == saves:
                raise KeyboardInterrupt

        with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit, match="130"):
            patch.setattr(Folder, "save_checkpoint", then_stop)
            command()

    return run
