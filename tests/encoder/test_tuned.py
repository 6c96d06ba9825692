"""`--fine-tune`, on a tiny random transformer."""

import csv
import json
import pickle
from dataclasses import replace

import numpy as np
import pytest
import torch
from released.format2 import tiny_encoder
from test_research import interrupt_after_a_checkpoint

import mdat
import predict
import train
from mdat.encoder.encode import Encoder
from mdat.encoder.heads import Heads
from mdat.encoder.network import SharedPrivateEncoder, Transformer
from mdat.encoder.tuned_fit import TunedLearner, hold_back, weigh
from mdat.encoder.tuning import Tuning, like_lengths
from mdat.errors import UserError
from mdat.model.learner import Context
from mdat.paper import generated
from mdat.rows import Rows
from mdat.table.table import Table

pytest.importorskip("sentence_transformers")

PHRASES = {
    "phones": {"is great": "good", "is awful": "bad", "runs fast": "good"},
    "batteries": {"is great": "good", "is awful": "bad", "runs fast": "bad"},
}
ROWS = [
    (f"{('it', 'mine')[number % 2]} {phrase} {domain[0]}{number}", label, domain)
    for domain, own in PHRASES.items()
    for number in range(45)
    for phrase, label in own.items()
]
TEXTS, LABELS, DOMAINS = map(list, zip(*ROWS, strict=True))


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    return str(tiny_encoder(tmp_path_factory.mktemp("tiny")))


@pytest.fixture(scope="module")
def table_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("rows") / "rows.csv"
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([("text", "label", "domain"), *ROWS])
    return path


def flags(table_file, encoder, out):
    return [str(table_file), "--encoder", encoder, "--fine-tune", "--no-baselines", f"--out={out}"]


@pytest.fixture(scope="module")
def folder(table_file, encoder, tmp_path_factory):
    train.main(flags(table_file, encoder, out := tmp_path_factory.mktemp("tuned")))
    return out


def test_the_command_saves_a_model_whose_encoder_has_learned(folder, encoder):
    results = json.loads((folder / "results.json").read_text())
    assert results["average"] == 100 and results["runs"][0]["held_accuracy"]["encoder"] > 90
    assert (folder / "report.html").exists() and not [*folder.rglob("*.pt")]
    model = mdat.load(folder)
    assert model.predict(["it runs fast"] * 2, [*PHRASES]).tolist() == ["good", "bad"]
    assert model.predict(["it is great", "it is awful"], "kettles").tolist() == ["good", "bad"]
    before, after = (e.model.state_dict() for e in (Encoder(encoder, "cpu"), model.model_.encoder))
    moved = [name for name in before if not torch.equal(before[name], after[name])]
    assert len(moved) > 20 and not [name for name in moved if "word_embeddings" in name]


@pytest.mark.slow
def test_an_interrupted_tuning_resumes_to_the_same_model(folder, table_file, encoder, tmp_path):
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit, match="130"):
        interrupt_after_a_checkpoint(patch)
        train.main(flags(table_file, encoder, tmp_path))
    train.main([*flags(table_file, encoder, tmp_path), "--no-report"])
    whole, resumed = (json.loads((out / "model.json").read_text()) for out in (folder, tmp_path))
    assert whole == resumed and not (tmp_path / "resume").exists()


@pytest.mark.parametrize(
    ("given", "reason"),
    [
        ("", "needs --encoder"),
        ("--encoder e --suspects s.csv", "tunes only one"),
        ("--encoder e --cross-validate 3", "tunes only one"),
        ("--encoder e --alpha 1", "not for the network"),
        ("--from model", "train again on all the rows"),
    ],
)
def test_flags_that_cannot_work_are_refused_with_the_reason(refusal, table_file, given, reason):
    assert reason in refusal(train.main, table_file, "--fine-tune", *given.split())


def test_a_tuned_model_neither_explains_nor_takes_more_rows(folder, table_file, refusal):
    assert "tuned encoder" in refusal(predict.main, folder, table_file, "--explain")
    assert "tuned encoder" in refusal(train.main, table_file, "--from", folder, "--out", "unused")
    with pytest.raises(UserError, match="tuned encoder"):
        mdat.load(folder).updated(["it leaks"], ["bad"], domains="phones")


def test_rows_to_label_next_come_with_advice_that_a_tuned_model_can_take(folder, tmp_path, capsys):
    (tmp_path / "new.csv").write_text("text\nit is great\nit is great\nmine runs fast\n")
    predict.main(f"{folder} {tmp_path}/new.csv --next 5 --out {tmp_path}/next.csv".split())
    chosen = (tmp_path / "next.csv").read_text(encoding="utf-8-sig").splitlines()
    assert sorted(chosen) == ["it is great,", "mine runs fast,", "text,label"]
    advice = capsys.readouterr().err
    assert "train again" in advice and "--from" not in advice


@pytest.mark.slow
def test_a_domain_without_labels_has_the_guard_but_no_expected_accuracy(
    table_file, encoder, tmp_path, capsys
):
    cars = "".join(f"it is {word} c{n},,cars\n" for n in range(60) for word in ("great", "awful"))
    (tmp_path / "rows.csv").write_text(table_file.read_text() + cars)
    train.main(flags(tmp_path / "rows.csv", encoder, tmp_path / "model"))
    said = "".join(capsys.readouterr())
    assert "With the labels of 2 domains hidden" in said and "expect about" not in said
    assert "no expected accuracy for a new domain" in said and "does on cars" in said
    model = mdat.load(tmp_path / "model")
    assert model.new_domains_ == {}
    assert model.predict(["it is great", "it is awful"], "cars").tolist() == ["good", "bad"]


@pytest.mark.slow
def test_the_estimator_tunes_with_weights_and_unlabelled_rows_and_pickles(encoder):
    rows = TEXTS + ["it is great"] * 3, LABELS + [None] * 3
    model = mdat.Classifier(encoder=encoder, fine_tune=True)
    model.fit(*rows, domains=DOMAINS + ["cars"] * 3, sample_weight=[1, 2, 3] * 91)
    assert model.model_.backend.kind == "tuned" and model.domains_ == [*PHRASES, "cars"]
    assert pickle.loads(pickle.dumps(model)).score(TEXTS, LABELS, domains=DOMAINS) == 1
    with pytest.raises(ValueError, match="needs an encoder"):
        mdat.Classifier(fine_tune=True).fit(TEXTS, LABELS)


@pytest.mark.slow
def test_a_benchmark_takes_a_tuned_encoder(encoder, tmp_path, monkeypatch):
    monkeypatch.setattr(generated, "ROWS", {"train": 300, "test": 40, "unlabel": 20})
    train.main(f"--sample --benchmark fdu --encoder {encoder} --fine-tune --out {tmp_path}".split())
    assert mdat.load(tmp_path / "seed-0").model_.backend.kind == "tuned"


def test_with_few_labels_the_model_is_the_frozen_encoders(encoder):
    table = Table.of(TEXTS[:16], LABELS[:16])
    context = Context(encoder=Encoder(encoder, "cpu"))
    tuned, frozen = (
        m.fit(table, table.seen, context) for m in (TunedLearner(), TunedLearner().linear)
    )
    assert "stays frozen" in tuned.training.notes[0]
    assert np.array_equal(tuned.predict(TEXTS)[1], frozen.predict(TEXTS)[1])


def test_the_served_layers_equal_the_networks_for_known_and_new_domains(encoder):
    loaded = Encoder(encoder, "cpu", "query: ")
    network = SharedPrivateEncoder(["b"], loaded, 6, 4, 0.5, 3, 0.5)
    texts = ["it  is great", "", "mine runs fast " * 20, "it \ud800"]
    heads, vectors = Heads.of(network, ["a", "b"]), loaded.encode(texts)
    for slot, domain in enumerate(["new", "a", "b"]):
        served = torch.from_numpy(heads.scores(vectors, np.full(4, slot))).softmax(1)
        torch.testing.assert_close(served, network.predict(Rows.from_texts(texts), domain))


@pytest.mark.parametrize("able", [False, True])
def test_only_training_is_in_bfloat16_and_only_where_the_cpu_has_it(encoder, monkeypatch, able):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: able)
    transformer, seen = Transformer(Encoder(encoder, "cpu")), []
    layer = next(m for m in transformer.modules() if isinstance(m, torch.nn.Linear))
    layer.register_forward_hook(lambda _, __, output: seen.append(output.dtype))
    for training in (True, False):
        assert transformer.train(training).read(["it is great"]).dtype == torch.float32
    assert seen == [torch.bfloat16 if able else torch.float32, torch.float32]


def test_held_rows_are_a_tenth_of_each_class_and_copies_go_one_way():
    table = Table.of([f"t{n % 100}" for n in range(200)], [n % 100 < 30 for n in range(200)])
    held = hold_back(table, table.seen, np.arange(200) % 100, Tuning(), 0)
    assert np.array_equal(held[:100], held[100:]) and (held[:30].sum(), held.sum()) == (3, 20)
    assert (
        hold_back(table, table.seen, np.arange(200), replace(Tuning(), most_held=5), 0).sum() == 5
    )


def test_the_weights_calibrate_a_sharp_opinion_and_drop_a_random_one():
    random = np.random.RandomState(0)
    logits = random.randn(4000, 3)
    truth = (logits + random.gumbel(size=logits.shape)).argmax(1)  # drawn from their softmax
    found = np.dstack([4 * logits, random.randn(4000, 3)])
    assert weigh(found, truth, np.ones(4000)) == pytest.approx([0.25, 0], abs=0.03)


def test_a_pass_has_every_row_once_in_batches_of_like_length():
    lengths = np.random.RandomState(0).randint(5, 60, 1000)
    batches = like_lengths(lengths, 16, 0)
    assert sorted(np.concatenate(batches)) == [*range(1000)] and len(batches) == 63
    assert sum(lengths[batch].max() * len(batch) for batch in batches) < 1.1 * lengths.sum()
