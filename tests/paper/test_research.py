"""What docs/scripts.md promises: own extractors, own curves, and the hash of the code."""

import json
import re
import runpy
import sys
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import pytest
import torch

import train_amazon
import train_fdu
from mdat import data
from mdat.checkpoints import Folder, load_weights
from mdat.errors import UserError
from mdat.models import CNN, SharedPrivate
from mdat.paper import generated
from mdat.paper.figures import draw_curves
from mdat.paper.scoring import score
from mdat.paper.trials import Plan
from mdat.rows import Rows

PAGE = (Path(__file__).parents[2] / "docs" / "scripts.md").read_text("utf-8")
_, GRU, RELOAD, TERM = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)


def results(out):
    return json.loads((out / "results.json").read_text())


def interrupt_after_a_checkpoint(patch):
    save = Folder.save_checkpoint

    def interrupted(*args):
        save(*args)
        raise KeyboardInterrupt

    patch.setattr(Folder, "save_checkpoint", interrupted)


@pytest.mark.slow
def test_the_manuals_gru_trains_resumes_and_reloads(small, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(generated.ROWS, "train", 500)
    Path("gru.py").write_text(GRU)

    def run(out):
        flags = f"gru.py --sample --epochs 2 --lr 3e-3 --batch-size 16 --domains cars --out {out}"
        monkeypatch.setattr(sys, "argv", flags.split())
        runpy.run_path("gru.py", run_name="__main__")

    run("whole")
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit, match="130"):
        interrupt_after_a_checkpoint(patch)
        run("runs/gru")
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
    monkeypatch.setattr("mdat.paper.run.draw_curves", draw_curves)

    def method(run):
        record = run.record

        def more(*losses):  # five steps an epoch
            record(*losses, step=run.step, **({"late": torch.ones(2)} if run.step > 4 else {}))

        run.record = more
        return train_amazon.train(run)

    train_amazon.main(f"--sample --epochs 2 --folds 0 --out {tmp_path}".split(), method)
    curves = results(tmp_path)["runs"][0]["curves"]
    assert (curves["step"], curves["late"]) == ([2, 7], [None, 1])
    assert "step 7  late 1" in capsys.readouterr().err
    assert (tmp_path / "curves.png").exists() == bool(find_spec("matplotlib"))


def test_changed_code_gets_a_notice_but_a_comment_does_not(tiny, tmp_path, monkeypatch, capsys):
    monkeypatch.syspath_prepend(tmp_path)
    source = "import train_amazon\ndef network(s, d): return train_amazon.network(s, d)\n"

    def run(fold, more):
        (tmp_path / f"mine{fold}.py").write_text(source + more)
        method = partial(train_amazon.train, network=__import__(f"mine{fold}").network)
        flags = f"--sample --epochs 1 --folds {fold} --out {tmp_path}/out"
        train_amazon.main(flags.split(), method)
        return capsys.readouterr()

    assert "code" not in "".join([*run(0, ""), *run(1, "# a comment\n'and a string'")])
    train_amazon.main(f"--sample --epochs 1 --folds 0 --out {tmp_path}/out".split())
    assert "Other code made these runs" in capsys.readouterr().out  # though nothing trained
    out, err = run(2, "WEIGHT = 2")
    assert "loss has changed since fold-1-seed-0" in err
    assert re.search(r"fold-0-seed-0, fold-1-seed-0 \(\w{8}\); fold-2-seed-0 \(\w{8}\)", out)


def test_a_gpu_may_add_to_a_folder_begun_with_lazy_adam(tmp_path):
    Folder(tmp_path, {"dense_adam": False}).add_run({"name": "a"})
    on_gpu = Plan(device=torch.device("cuda")).folder(tmp_path, {"dense_adam": True}, ())
    with on_gpu.opened():
        on_gpu.add_run({"name": "b"})
    assert results(tmp_path)["settings"] == {"dense_adam": False}
    with pytest.raises(UserError), Plan().folder(tmp_path, {"dense_adam": True}, ()).opened():
        pass


def test_a_run_records_the_adam_that_it_used(tiny, run_script, tmp_path):
    for flags, adam in (([], "lazy"), (["--dense-adam"], "dense")):
        found = run_script(train_amazon, tmp_path / adam, "--folds", 0, "--epochs", 1, *flags)
        assert found["runs"][0]["adam"] == adam
