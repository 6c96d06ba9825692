import json
import os
from pathlib import Path

import pytest
import torch
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

REAL_DATA = os.environ.get("MDAT_DATA")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """No test reads the user's cache, or the real data without asking for it."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MDAT_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.delenv("MDAT_DATA", raising=False)
        patch.setenv("OMP_NUM_THREADS", "1")  # for subprocesses, so that they match this one
        torch.set_num_threads(1)
        yield


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def real_data():
    if not REAL_DATA:
        pytest.skip("set MDAT_DATA to test on the real files")
    return Path(REAL_DATA)


@pytest.fixture
def small(monkeypatch):
    """Shrinks the scripts' networks and the sample, where a test is not about accuracy."""
    from mdat import msuda, train_amazon, train_fdu
    from mdat.paper import generated

    monkeypatch.setattr(generated, "ROWS", {"train": 240, "test": 40, "unlabel": 20})
    monkeypatch.setattr(train_fdu, "KERNELS", 8)
    monkeypatch.setattr("mdat.paper.report.save_figure", lambda *_: None)
    for script in (train_amazon, msuda):
        monkeypatch.setattr(script, "HIDDEN", (16, 8))
        monkeypatch.setattr(script, "BATCH_SIZE", 32)


@pytest.fixture
def run_script():
    """Runs a script on the sample in this process, and returns its results.json."""

    def run(script, out, *flags):
        script.main(["--sample", "--epochs", "2", "--out", str(out), *map(str, flags)])
        return json.loads((out / "results.json").read_text())

    return run


@pytest.fixture
def refusal(capsys):
    """Runs a command that must fail with status 2, and returns its one-line message."""

    def run(main, *flags):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stopped:
            main(list(map(str, flags)))
        assert stopped.value.code == 2
        err = capsys.readouterr().err
        assert err.count("error: ") == 1
        message = err[err.index("error: ") :]
        assert message.count("\n") == 1
        return message

    return run


@pytest.fixture
def tiny(small, monkeypatch):
    """For the studies: two steps an epoch, and no long turns for MAN's critic."""
    from experiments.methods import man

    monkeypatch.setattr("mdat.data.Dataset.steps_per_epoch", lambda *_: 2)
    monkeypatch.setitem(man.SETTINGS, "long_critic_steps", man.SETTINGS["critic_steps"])
