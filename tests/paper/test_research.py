"""What docs/scripts.md promises: own extractors, own terms and own curves."""

import csv
import json
import os
import re
import runpy
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
import torch

from mdat import data, train_amazon, train_fdu
from mdat.checkpoints import load_weights
from mdat.errors import UserError
from mdat.models import CNN, SharedPrivate
from mdat.paper import generated
from mdat.paper.folder import Folder
from mdat.paper.run import score
from mdat.rows import Rows

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "scripts.md").read_text("utf-8")
_, GRU, RELOAD, TERM = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)


def results(out):
    return json.loads((out / "results.json").read_text())


@pytest.mark.slow
def test_the_manuals_gru_trains_resumes_and_reloads(small, interrupt, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(generated.ROWS, "train", 500)
    Path("gru.py").write_text(GRU)

    def run(out):
        flags = f"gru.py --sample --epochs 2 --lr 3e-3 --batch-size 16 --domains cars --out {out}"
        monkeypatch.setattr(sys, "argv", flags.split())
        runpy.run_path("gru.py", run_name="__main__")

    run("whole")
    interrupt(lambda: run("runs/gru"))
    run("runs/gru")
    whole, resumed = (results(Path(out))["runs"][0] for out in ("whole", "runs/gru"))
    assert whole["curves"] == resumed["curves"] and resumed["accuracy"] > 60

    monkeypatch.syspath_prepend(tmp_path)
    exec(RELOAD, scope := {})
    test = data.load_fdu(["cars"], sample=True).test["cars"]
    assert score(scope["model"], "cars", test)["accuracy"] == resumed["accuracy"]
    with pytest.raises(UserError, match=r"build\(vocabulary, domains"):
        load_weights("runs/gru/seed-0.pt")


@pytest.mark.slow
def test_the_manuals_term_changes_the_training_and_is_logged(
    tiny, run_script, tmp_path, monkeypatch
):
    (script := tmp_path / "confident.py").write_text(TERM)
    monkeypatch.setattr(sys, "argv", f"confident.py --sample --epochs 2 --out {tmp_path}/a".split())
    runpy.run_path(str(script), run_name="__main__")
    run_script(train_fdu, tmp_path / "b")
    assert min(results(tmp_path / "a")["runs"][0]["curves"]["entropy"]) > 0
    with_it, without = (load_weights(tmp_path / out / "seed-0.pt")[0] for out in "ab")
    assert not torch.equal(with_it.shared.weight, without.shared.weight)


def test_a_subclass_is_saved_and_its_own_forward_is_used(tmp_path):
    class Constant(CNN):
        def forward(self, rows):
            return torch.ones(len(rows), 2)

    class Mine(SharedPrivate):
        def __init__(self, *_, **config):
            super().__init__(lambda n: Constant(3, [2], 4, n, 0), ["a"], 2, 2, 0, 2)

    model = Mine()
    assert model.features(Rows.from_lists([[1]]), {"a": 1}).tolist() == [[1] * 4]
    Folder(tmp_path, {}).save_weights("run", model, [])
    loaded, _ = load_weights(tmp_path / "run.pt", Mine)
    torch.testing.assert_close(loaded.state_dict(), model.state_dict())


@pytest.mark.slow
def test_extra_values_get_curves_and_a_plot(small, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("mdat.paper.report.find_spec", find_spec)

    def method(run):
        record = run.record

        def more(*losses, **_):  # four steps an epoch
            record(*losses, step=run.step, **({"late": torch.ones(2)} if run.step > 3 else {}))

        run.record = more
        return train_amazon.train(run)

    train_amazon.main(f"--sample --epochs 2 --folds 0 --out {tmp_path}".split(), method)
    curves = results(tmp_path)["runs"][0]["curves"]
    assert (curves["step"], curves["late"]) == ([1.5, 5.5], [None, 1])
    assert "step 5.5  late 1" in capsys.readouterr().err
    rows = csv.DictReader((tmp_path / "curves.csv").read_text().splitlines())
    found = [[row[name] for name in ("run", "epoch", "step", "late")] for row in rows]
    assert found == [["fold-0-seed-0", "1", "1.5", ""], ["fold-0-seed-0", "2", "5.5", "1.0"]]
    assert (tmp_path / "curves.png").exists() == bool(find_spec("matplotlib"))


def test_a_run_records_the_adam_that_it_used(tiny, run_script, tmp_path):
    for flags, adam in (([], "lazy"), (["--dense-adam"], "dense")):
        found = run_script(train_amazon, tmp_path / adam, "--folds", 0, "--epochs", 1, *flags)
        assert found["runs"][0]["adam"] == adam


@pytest.mark.slow
def test_a_script_imports_few_files_and_neither_the_practitioners_nor_the_users(tmp_path):
    for name in ("losses", "models", "data"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('a file of the user')")
    program = """
import sys
from mdat import train_fdu
from mdat.paper import generated
generated.ROWS, train_fdu.KERNELS = {"train": 210, "test": 20, "unlabel": 10}, 4
train_fdu.main(["--sample", "--epochs", "1"])
ours = [module.__file__ for name, module in sys.modules.items() if name.split(".")[0] == "mdat"]
print("sklearn" in sys.modules, *ours, sep="|")"""
    environment = os.environ | {"PYTHONPATH": str(ROOT), "MDAT_COMPILE": "0"}
    said = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, env=environment)
    sklearn, *files = said.decode().splitlines()[-1].split("|")
    assert sklearn == "False" and len(files) <= 25
    assert sum(len(Path(file).read_text("utf-8").splitlines()) for file in files) <= 3500
    folders = {Path(file).parent.relative_to(ROOT).as_posix() for file in files}
    assert folders == {".", "mdat", "mdat/paper", "mdat/fast"}
