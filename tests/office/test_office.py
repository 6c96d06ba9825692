"""train_office.py, on generated images and a tiny encoder with random weights."""

import csv
import json
import shutil

import numpy as np
import pytest
import torch

from mdat import train_office
from mdat.checkpoints import load_weights
from mdat.errors import UserError
from mdat.office import images
from mdat.office.model import ImageEncoder, open_image
from mdat.office.transfer import Transfer

COLOURS = {"red": (200, 30, 30), "green": (30, 200, 30), "blue": (30, 30, 200)}


@pytest.fixture(scope="module")
def pillow():
    return pytest.importorskip("PIL.Image")


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    transformers = pytest.importorskip("transformers")
    folder = tmp_path_factory.mktemp("encoder")
    torch.manual_seed(0)
    config = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[16], depths=[1])
    transformers.ResNetModel(config).save_pretrained(folder)
    processor = {"image_processor_type": "ConvNextImageProcessor", "size": {"shortest_edge": 16}}
    (folder / "preprocessor_config.json").write_text(json.dumps(processor))
    return folder


@pytest.fixture
def office(pillow, tmp_path):
    rng = np.random.default_rng(0)
    for domain in images.OFFICE_DOMAINS.values():
        for name, colour in COLOURS.items():
            folder = tmp_path / "office31" / domain / "images" / name
            folder.mkdir(parents=True)
            for number in range(4):
                pixels = colour + rng.integers(-30, 30, (20, 24, 3))
                pillow.fromarray(pixels.astype(np.uint8)).save(folder / f"{number}.jpg")
    return tmp_path / "office31"


@pytest.fixture
def run(encoder, monkeypatch):
    monkeypatch.setattr(train_office, "STEPS", 20)
    monkeypatch.setattr(train_office, "WIDTH", 64)

    def run(out, *flags):
        train_office.main(["--encoder", str(encoder), "--out", str(out), *map(str, flags)])
        return json.loads((out / "results.json").read_text())

    return run


@pytest.mark.slow
def test_the_discrepancy_recovers_what_a_shift_costs(monkeypatch):
    monkeypatch.setattr(train_office, "STEPS", 150)
    monkeypatch.setattr(train_office, "LEARNING_RATE", 3e-3)
    monkeypatch.setattr(train_office, "WIDTH", 64)
    centres, labels = torch.randn(6, 30), torch.arange(300) % 6
    source, target = (centres[labels] + 0.7 * torch.randn(300, 30) for _ in range(2))
    task = Transfer(source, labels, target + 1.5 * centres[0], 6)
    models = [train_office.train(task, 0)]
    monkeypatch.setattr(train_office, "ETA", 0)
    models.append(train_office.train(task, 0))
    ours, without = ((m.predict(task.target).argmax(1) == labels).float().mean() for m in models)
    assert ours > max(without + 0.03, 0.9)


@pytest.mark.slow
def test_six_tasks_are_printed_beside_the_slides_and_trials_add_runs(
    office, run, tmp_path, capsys, refusal
):
    out, flags = tmp_path / "out", ("--data", tmp_path)
    results = run(out, *flags)
    assert results["average"] == results["source_only_average"] == 100
    printed = capsys.readouterr()
    assert printed.out.splitlines()[2].split() == ["A-W", "100.00", "100.00", "94.50", "+5.50"]
    assert "not the published images" in printed.err
    assert len(run(out, *flags, "--tasks", "d-a", "--trials", 2)["runs"]) == 7
    assert "gamma was" in refusal(lambda more: run(out, *more), *flags, "--gamma", 2)
    assert load_weights(out / "A-W-seed-0.pt")[1] == sorted(COLOURS)


@pytest.mark.slow
def test_a_flat_target_gets_predictions_and_stray_files_are_passed_over(office, run, tmp_path):
    flat = tmp_path / "flat"
    flat.mkdir()
    for name in COLOURS:
        shutil.copy(office / "dslr" / "images" / name / "0.jpg", flat / f"{name} é.JPG")
    for folder in (flat, office / "amazon" / "images", office / "amazon" / "images" / "red"):
        for stray in (".DS_Store", "._0.jpg", "Thumbs.db"):
            (folder / stray).write_bytes(b"\0")
    assert run(tmp_path / "out", "--source", office / "amazon", "--target", flat)["average"] is None
    written = (tmp_path / "out" / "predictions-seed-0.csv").rename(tmp_path / "moved.csv")
    run(tmp_path / "out", "--source", office / "amazon", "--target", flat)
    assert (tmp_path / "out" / "predictions-seed-0.csv").read_bytes() == written.read_bytes()
    assert load_weights(tmp_path / "out" / "target-seed-0.pt")[1] == sorted(COLOURS)
    with written.open(encoding="utf-8") as file:
        rows = {row["file"]: row["prediction"] for row in csv.DictReader(file)}
    assert rows == {f"{name} é.JPG": name for name in COLOURS}


@pytest.mark.slow
def test_target_labels_only_score(office, run, tmp_path):
    flags = "--source", office / "amazon", "--target", office / "dslr"
    assert run(tmp_path / "right", *flags)["average"] == 100
    classes = office / "dslr" / "images"  # the same images in the same order, filed wrongly
    for number, file in enumerate(sorted(classes.glob("*/*"))):
        file.rename(classes / "red" / f"moved-{number:02}.jpg")
    assert run(tmp_path / "wrong", *flags)["average"] == pytest.approx(100 / 3, abs=1e-3)
    right, wrong = (load_weights(tmp_path / o / "target-seed-0.pt")[0] for o in ("right", "wrong"))
    assert all(map(torch.equal, right.parameters(), wrong.parameters()))


@pytest.mark.slow
def test_features_are_computed_once(office, encoder, monkeypatch, tmp_path):
    monkeypatch.setenv("MDAT_CACHE", str(tmp_path / "cache"))
    model, found = ImageEncoder(str(encoder), torch.device("cpu")), images.read_folder(office)
    first = model.encode_cached(found)
    torch.testing.assert_close(first[-1:], model.encode(found.paths[-1:]))
    monkeypatch.setattr(model, "encode", None)
    assert torch.equal(first, model.encode_cached(found))


def test_images_read_as_a_viewer_shows_them(pillow, tmp_path):
    upright = np.arange(0, 240, 40, dtype=np.uint8).reshape(2, 3)
    turned = pillow.Exif()
    turned[0x0112] = 6  # a viewer turns it a quarter clockwise
    pillow.fromarray(upright).save(tmp_path / "grey.png")
    pillow.fromarray(upright.astype(np.uint16) * 257).save(tmp_path / "deep.png")
    pillow.fromarray(np.rot90(upright)).save(tmp_path / "phone.png", exif=turned)
    pillow.fromarray(np.dstack([0 * upright] * 3 + [255 - upright])).save(tmp_path / "clear.png")
    for file in tmp_path.iterdir():
        assert np.asarray(open_image(file)).tolist() == np.dstack([upright] * 3).tolist(), file


@pytest.mark.slow
def test_bad_folders_get_their_cause(office, run, tmp_path, refusal):
    def cause(source, target):
        flags = "--source", source, "--target", target
        return refusal(lambda flags: run(tmp_path / "out", *flags), *flags)

    source, target = office / "amazon" / "images", office / "dslr" / "images"
    assert "not a folder" in cause(source, tmp_path / "absent")
    assert "has no class" in cause(source / "red", target)
    assert "together" in refusal(train_office.main, "--source", source)
    assert "--out" in refusal(train_office.main, "--source", source, "--target", target / "red")
    whole = (target / "red" / "0.jpg").read_bytes()
    for content in (b"", b"text", whole[:-200]):
        (target / "red" / "bad.jpg").write_bytes(content)
        assert str(target / "red" / "bad.jpg") in cause(source, target)
    (target / "red").rename(target / "pink")
    assert "pink is not one of the source's classes" in cause(source, target)
    with pytest.raises(UserError, match="office31 is missing"):
        images.load_office(tmp_path / "absent")


def test_the_published_images_match_the_digest(real_data, capsys):
    assert [len(found.paths) for found in images.load_office(real_data).values()] == [
        2817,
        498,
        795,
    ]
    assert not capsys.readouterr().err


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_task_runs_on_cuda(office, run, tmp_path):
    results = run(tmp_path / "out", "--data", tmp_path, "--tasks", "A-W", "--gpu", 0)
    assert results["hardware"]["gpu"] and results["average"] == 100


@pytest.mark.slow
def test_the_sample_runs_twelve_tasks_with_no_encoder(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(train_office, "STEPS", 12)
    monkeypatch.setattr(train_office, "WIDTH", 32)
    monkeypatch.setattr("mdat.office.transfer.ImageEncoder", None)
    train_office.main(["--sample", "--out", str(tmp_path)])
    results, out = json.loads((tmp_path / "results.json").read_text()), capsys.readouterr().out
    assert len(results["domains"]) == 12 and results["average"] > 100 / images.CLASSES
    assert "generated" in out and "slides" not in out


@pytest.mark.slow
def test_office_homes_layout_is_found_in_data_and_set_beside_its_slide(
    run, tmp_path, capsys, refusal
):
    copy = shutil.copytree(images.generate_home(), tmp_path / "data" / "OfficeHomeDataset_10072016")
    (copy / "Real World").rename(copy / "real_world")
    assert list(run(tmp_path / "a", "--data", copy.parent, "--tasks", "rw-cl")["domains"]) == [
        "Rw-Cl"
    ]
    assert "60.20" in capsys.readouterr().out
    shutil.rmtree(copy / "Art")
    assert "Art, Clipart" in refusal(train_office.main, "--dataset", "office-home", "--data", copy)
