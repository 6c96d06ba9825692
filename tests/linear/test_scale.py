"""Large tables, several processes, a cluster, and the compiled scorer."""

import pickle
import re
import shutil
from dataclasses import replace
from pathlib import Path

import joblib
import numpy as np
import pytest
from fitting import EVEN, WORDS, accuracy, fit, joined, table, unlabelled
from hypothesis import given
from hypothesis import strategies as st

import mdat
import train
from mdat.cli.memory import lack_of_memory
from mdat.linear import features, jobs, kernel, sample
from mdat.table.table import Table

IN_PARTS = replace(WORDS, part_rows=150)
MIXED = joined(table({"a": [3, 2, 1], "b": [1, 1, 1]}, 80), unlabelled(table({"c": [1, 2, 3]}, 60)))


def probabilities(**parameters):
    texts, labels, domains = MIXED
    model = mdat.Classifier(random_state=0, **parameters).fit(texts, labels, domains=domains)
    return model.predict_proba(texts, domains=domains)


def test_a_table_in_parts_is_as_accurate_as_a_whole_one():
    def flipped(domain, label):
        return label if domain == "a" else 1 - label

    rows, test = (table(EVEN, 400, seed, meaning=flipped) for seed in (0, 1))
    whole, parted = (fit(*rows, recipe=recipe) for recipe in (WORDS, IN_PARTS))
    assert not np.allclose(whole.predict(*test[::2])[1], parted.predict(*test[::2])[1])
    assert accuracy(parted, test) > accuracy(whole, test) - 1.5 > 90
    assert parted.training.held_out.shape == (800, 2)


def test_a_vocabulary_counted_in_pieces_is_the_same(monkeypatch):
    texts = [*MIXED[0], "long " * 500]
    whole = features.Vocabulary.fit(texts, WORDS).arrays()
    for size in (10, 1000):  # the first leaves some pieces empty
        monkeypatch.setattr(features, "PIECE", size)
        np.testing.assert_equal(features.Vocabulary.fit(texts, WORDS).arrays(), whole)


def test_texts_read_in_pieces_give_the_same_model(monkeypatch):
    whole = probabilities()
    monkeypatch.setattr(sample, "PIECE", 7)
    assert np.array_equal(probabilities(), whole)


def test_parts_lose_no_rare_class_and_no_small_domain():
    rare = [[f"odd thing {n}" for n in range(5)], [2] * 5, ["a"] * 5]
    small = [[f"{word} {n}" for n in range(8) for word in ("up", "down")], [1, 0] * 8, ["z"] * 16]
    model = fit(*joined(table(EVEN, 400), rare, small), recipe=IN_PARTS)
    assert list(model.predict(["odd thing", "up", "down"], ["a", "z", "z"])[0]) == [2, 1, 0]


@pytest.mark.slow
def test_any_number_of_processes_gives_the_same_model(monkeypatch):
    alone, used = probabilities(), []
    monkeypatch.setattr(jobs, "Parallel", lambda **how: used.append(1) or joblib.Parallel(**how))
    assert np.array_equal(probabilities(n_jobs=2), alone) and used
    rows = table(EVEN, 400)
    with jobs.workers(2):
        spread = fit(*rows, recipe=IN_PARTS).predict(*rows[::2])[1]
    assert np.array_equal(spread, fit(*rows, recipe=IN_PARTS).predict(*rows[::2])[1])


@pytest.mark.slow
def test_the_manuals_lines_fit_and_predict_on_a_dask_cluster(tmp_path, monkeypatch):
    distributed, pd = (pytest.importorskip(name) for name in ("distributed", "pandas"))
    page = (Path(__file__).parents[2] / "docs/speed.md").read_text("utf-8")
    fitting, predicting = re.findall(r"```python\n(.*?)```", page, re.S)
    frame = pd.DataFrame(dict(zip(("text", "label", "domain"), MIXED, strict=True)))
    monkeypatch.chdir(tmp_path)
    for n in range(2):
        frame[n::2][["text", "domain"]].to_csv(f"new-{n}.csv", index=False)
    local = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1"}
    with distributed.LocalCluster(**local, dashboard_address=None) as cluster:
        names = {"df": frame, "ADDRESS": cluster.scheduler_address}
        exec(fitting, names)
        with names["client"]:
            assert cluster.scheduler.n_tasks > 0
            exec(predicting, names)
    alone = mdat.Classifier(random_state=0).fit(frame.text, frame.label, domains=frame.domain)
    assert np.array_equal(names["model"].predict_proba(frame), alone.predict_proba(frame))
    found = pd.concat(map(pd.read_csv, sorted(tmp_path.glob("labelled-*.csv"))))
    assert len(found) == len(frame) and list(found.prediction) == list(alone.predict(found))


@pytest.fixture(scope="module", params=[3, 12], ids="{} classes".format)
def model(request):
    if request.param == 3:
        return fit(*MIXED)
    many = fit(*joined(MIXED, table({"a": [1] * 12, "b": [1] * 12}, 150, seed=1)))
    sizes = many.backend.linear.shared.sizes
    assert sizes.min() < kernel.DENSE <= sizes.max()  # both of the kernel's layouts
    return many


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("cc"), reason="no compiler")
@given(st.lists(st.text() | st.sampled_from(MIXED[0]), min_size=1, max_size=6), st.data())
def test_the_kernel_scores_as_numpy_does(model, texts, data):
    texts.append(" ".join(texts) * 3)  # with repeated n-grams
    domains = [data.draw(st.sampled_from(["a", "b", "c", "new", None])) for _ in texts]
    plain = model.predict(texts, domains)[1]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(kernel, "FEWEST", 1)
        np.testing.assert_allclose(model.predict(texts, domains)[1], plain, atol=1e-4)
    assert "_kernel" in vars(model.backend)
    assert "_kernel" not in vars(pickle.loads(pickle.dumps(model.backend)))


def test_with_no_compiler_many_texts_are_scored_by_numpy(monkeypatch, tmp_path):
    monkeypatch.setenv("MDAT_CACHE", str(tmp_path))
    monkeypatch.setenv("CC", "no-such-compiler")
    monkeypatch.setattr(kernel, "_library", kernel._library.__wrapped__)
    model = fit(*MIXED)
    few, many = (model.predict(MIXED[0] * n, MIXED[2] * n)[1] for n in (1, 3))
    assert len(many) >= kernel.FEWEST and "_kernel" not in vars(model.backend)
    np.testing.assert_allclose(many[: len(few)], few, atol=1e-6)


def test_a_lack_of_memory_names_the_least_change_that_would_do():
    rows = 20_000
    texts = [f"{n} {'word ' * 100}" for n in range(rows)]
    large = Table.of(texts, np.arange(rows) % 2, None, None)
    limits = [10 ** (n / 20) for n in range(240, 160, -1)]
    said = [lack_of_memory(large, baselines=True, jobs=4, limit=limit) for limit in limits]
    assert not said[0]
    cures = [*dict.fromkeys(each.partition(": ")[2] for each in said if each)]
    assert "--jobs 1" in cures[0] and "fewer rows" not in cures[0] and "fewer rows" in cures[-1]
    alone = {lack_of_memory(large, True, 1, limit).partition(": ")[2] for limit in limits}
    assert "pass --no-baselines" in alone and not any("--jobs" in cure for cure in alone)


def test_the_command_warns_of_memory_before_it_fits(monkeypatch, capsys):
    monkeypatch.setattr("mdat.machine.memory_limit", lambda: 1e8)
    monkeypatch.setattr("mdat.linear.fit.LinearLearner.fit", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        train.main(["--sample"])
    assert "this machine has 0.1 GB" in capsys.readouterr().err
