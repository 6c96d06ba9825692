"""Every model folder that a release wrote opens, and answers as it did."""

import json
import shutil

import numpy as np
import pytest
from released import commands, format2, format3

import mdat
import train
from mdat import data
from mdat.checkpoints import load_weights
from mdat.paper import generated
from mdat.saved_model import load_model

pytestmark = pytest.mark.filterwarnings("ignore:Training (never saw|had no labels)")
RELEASES = {f: json.loads((f.HERE / "release.json").read_text()) for f in (format2, format3)}
NEEDS = {
    "onnx": "onnxruntime",
    "encoder": "sentence_transformers",
    "tuned": "sentence_transformers",
}
FOLDERS = [
    pytest.param(
        *(release, name),
        id=f"{release.HERE.name}/{name}",
        marks=[pytest.mark.slow] * any(word in name for word in NEEDS),
    )
    for release, found in RELEASES.items()
    for name in found["answers"]
    if (release.HERE / name).is_dir()
]


@pytest.mark.parametrize(("release", "name"), FOLDERS)
def test_a_model_gives_its_answers_also_when_saved_again(release, name, tmp_path, monkeypatch):
    for word in filter(name.__contains__, NEEDS):
        pytest.importorskip(NEEDS[word])
    monkeypatch.chdir(release.HERE)  # a script's run names its encoder's folder
    models = [mdat.load(name)]
    if not name.startswith("table"):
        models[0].save(tmp_path)
        models.append(mdat.load(tmp_path))
    for model in models:
        found = model.predict_proba(release.TEXTS, release.DOMAINS)
        np.testing.assert_allclose(found, RELEASES[release]["answers"][name], atol=1e-4)
        assert release is format2 or model.classes_.tolist() == RELEASES[release]["labels"][name]


def test_a_folder_of_format_1_gives_its_answers():
    texts = ["it runs fast", "it runs fast", "The CAR is awful!", "the screen is great 好 😀", ""]
    domains = ["phones", "batteries", "cars", None, "cars"]
    labels, probabilities = load_model(commands.HERE.parent / "model-v1").predict(texts, domains)
    assert labels[:4] == ["positive", "negative", "negative", "positive"]
    when_saved = [0.9993, 0.00044, 0.01954, 0.7764, 0.26684]
    assert probabilities[:, 1].tolist() == pytest.approx(when_saved, abs=1e-4)


def test_the_first_folder_of_format_2_gives_its_answers():
    model = load_model(commands.HERE.parent / "model-v2")
    probabilities = model.predict(format2.TEXTS, format2.DOMAINS)[1]
    when_saved = [0.984618, 0.005631, 0.043387, 0.48758, 0.393494, 0.993268]
    assert probabilities[:, 1].tolist() == pytest.approx(when_saved, abs=1e-5)


def test_a_folder_that_has_no_counts_can_be_updated():
    old = mdat.load(format2.HERE / "linear")
    new = old.updated(["it leaks", "mine hums"], ["bad", "good"], domains="cars")
    assert new.predict(["leaks", "hums", "is awful"], "cars").tolist() == ["bad", "good", "bad"]


@pytest.mark.parametrize("folder", [format2.HERE, format3.HERE], ids=["2", "3"])
def test_a_benchmarks_weights_give_their_scores_and_it_takes_more_runs(
    folder, tmp_path, monkeypatch
):
    commands.shrink(monkeypatch.setattr, generated)
    out = shutil.copytree(folder / "benchmark", tmp_path / "out")
    (run,) = json.loads((out / "results.json").read_text())["runs"]
    network, _ = load_weights(out / "fold-0-seed-0.pt")
    (dataset,) = data.load_benchmark("amazon", [0], generated.DOMAINS, None, True)
    for number, (domain, split) in enumerate(dataset.test.items()):
        right = network.predict(split.rows, number).argmax(1) == split.labels.numpy()
        assert 100 * right.mean() == pytest.approx(run["domains"][domain]["accuracy"], abs=1e-3)

    train.main(["--sample", "--benchmark", "amazon", "--folds", "0", "1", "--out", str(out)])
    first, second = json.loads((out / "results.json").read_text())["runs"]
    assert first == run and second["fold"] == 1


@pytest.mark.parametrize(
    ("folder", "flags"),
    [
        (format3.HERE / "network-unfinished", ["--sample", "--overwrite"]),
        (commands.HERE / "table", [commands.HERE / "table.csv"]),
        (commands.HERE / "benchmark", ["--sample", "--benchmark", "msuda"]),
    ],
)
def test_an_unfinished_network_names_its_release_and_stays_whole(folder, flags, tmp_path, refusal):
    def contents(root):
        return {p.relative_to(root): p.read_bytes() for p in root.rglob("*") if p.is_file()}

    out = shutil.copytree(folder, tmp_path / "out")
    assert "6417795" in refusal(train.main, *flags, "--out", out)
    assert contents(out) == contents(folder)
