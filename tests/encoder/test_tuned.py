"""`--fine-tune`, on a tiny random transformer."""

import csv
import json
import pickle
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import mdat
import predict
import train
from mdat.encoder import tuned_fit, tuning
from mdat.encoder.encode import Encoder
from mdat.encoder.tuned_fit import TunedLearner, hold_back
from mdat.encoder.tuning import Tuning, like_lengths, tune
from mdat.model.learner import Context
from mdat.table.table import Table

# Only the case of a word tells the label. The n-grams cannot see that, the frozen encoder's few
# outputs hardly show it, and what holds in one domain is false in the other.
CUES = {"phones": {"good": "great", "bad": "GREAT"}, "cars": {"good": "AWFUL", "bad": "awful"}}


def cued(count, seed=0):
    """Texts, labels and domains."""
    random, words = np.random.RandomState(seed), "it mine is runs fast query so".split()
    rows = [
        (f"{cue} {' '.join(random.choice(words, random.randint(7, 12)))}", label, domain)
        for _ in range(count // 4)
        for domain, own in CUES.items()
        for label, cue in own.items()
    ]
    return [*map(list, zip(*rows, strict=True))]


@pytest.fixture(scope="module")
def narrow(make_encoder):
    return make_encoder(truncate_dim=3)


@pytest.fixture(scope="module", autouse=True)
def tiny_rate():
    """The usual rate is in proportion to the width, and too large for one of 3."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("mdat.encoder.encode.RATE_WIDTH", 60)
        yield


@pytest.fixture(scope="module")
def folder(narrow, tmp_path_factory):
    place = tmp_path_factory.mktemp("tuned")
    with (place / "rows.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("text", "label", "domain"), *zip(*cued(600), strict=True)])
    flags = f"--encoder {narrow} --fine-tune --no-baselines --suspects {place}/suspects.csv"
    train.main(f"{place}/rows.csv {flags} --out {place}/model".split())
    return place / "model"


@pytest.mark.slow
def test_the_command_keeps_a_tuning_that_wins(folder, narrow):
    results = json.loads((folder / "results.json").read_text())
    found = results["runs"][0]["tuning"]
    assert found["kept"] == "tuned" and found["tuned"] > 90 > found["frozen"]
    assert results["average"] > 90 and not [*folder.rglob("*.pt")]
    model, (texts, labels, domains) = mdat.load(folder), cued(100, seed=1)
    assert np.mean(model.predict(texts, domains) == labels) > 0.9
    before = Encoder(narrow, "cpu").state_dict()
    after = Encoder(str(next(folder.glob("encoder-*"))), "cpu").state_dict()
    moved = [name for name in before if not torch.equal(before[name], after[name])]
    assert len(moved) > 10 and not [name for name in moved if "word_embeddings" in name]


@pytest.mark.slow
def test_a_tuned_model_explains_finds_suspects_and_takes_more_rows(folder, tmp_path):
    assert (folder.parent / "suspects.csv").exists()
    predict.main(f"{folder} {folder.parent}/rows.csv --explain --out {tmp_path}/out.csv".split())
    assert "[encoder]" in (tmp_path / "out.csv").read_text()
    more = mdat.load(folder).updated(["it leaks", "mine hums"], ["bad", "good"], domains="kettles")
    assert more.predict(["it leaks", "mine hums"], "kettles").tolist() == ["bad", "good"]


@pytest.mark.slow
def test_what_a_new_domain_may_expect_comes_from_encoders_that_never_saw_it(folder):
    hidden = json.loads((folder / "results.json").read_text())["runs"][0]["adaptation"]["hidden"]
    assert len(hidden) == 2  # an encoder that saw both domains would score about 100
    assert np.mean([accuracy for accuracy, *_ in hidden]) < 60


class ByHeart:
    """An encoder that gives the texts that it was tuned on their labels, and others noise."""

    prompt = ""

    def __init__(self, known):
        self.known = known

    def encode(self, texts):
        noise = (np.random.RandomState([*text.encode()]).randint(2) for text in texts)
        return np.eye(2, dtype="f")[[*map(self.known.get, texts, noise)]]

    encode_cached = encode


def test_labels_that_the_encoder_learns_by_heart_raise_no_score_and_no_confidence(monkeypatch):
    def by_heart(frozen, table, rows, *_):
        return ByHeart(dict(zip(table.inputs(rows), table.label_of[rows], strict=True)))

    table = Table.of(cued(600)[0], np.random.RandomState(0).randint(2, size=600).tolist())
    monkeypatch.setattr(tuned_fit, "tune", by_heart)
    model = TunedLearner().fit(table, table.seen, Context(encoder=ByHeart({})))
    assert model.training.record["tuning"]["tuned"] < 65
    scores = iter([1, 0])  # so that the tuned one is kept
    monkeypatch.setattr(tuned_fit, "f1_score", lambda *_, **__: next(scores))
    model = TunedLearner().fit(table, table.seen, Context(encoder=ByHeart({})))
    assert model.backend.encoder.known
    assert np.mean(model.training.held_out.argmax(1) == table.label_of) < 0.57
    assert model.predict(cued(200, seed=1)[0])[1].max(1).mean() < 0.65


@pytest.mark.slow
def test_several_labels_a_row_are_tuned_on_and_the_estimator_pickles(narrow):
    texts, labels, domains = cued(600)
    sets = [[label, *["car"] * (d == "cars")] for label, d in zip(labels, domains, strict=True)]
    model = mdat.Classifier(encoder=narrow, fine_tune=True)
    model.fit(texts, sets, domains=domains, sample_weight=[1, 2] * 300)
    texts, labels, domains = cued(100, seed=1)
    found = pickle.loads(pickle.dumps(model)).predict(texts, domains=domains)
    assert np.mean([{*own} - {"car"} == {y} for own, y in zip(found, labels, strict=True)]) > 0.9


@pytest.mark.parametrize(("count", "said"), [(16, "stays frozen"), (270, "frozen one is kept")])
def test_with_few_labels_or_no_gain_the_model_is_the_frozen_encoders(encoder, rows, count, said):
    table = Table.of(*(column[:count] for column in rows))
    context = Context(encoder=Encoder(encoder, "cpu"))
    learner = TunedLearner(tuning=Tuning(passes=1, least_steps=1, head_steps=1))
    tuned, frozen = (each.fit(table, table.seen, context) for each in (learner, learner.linear))
    assert said in tuned.training.notes[0] and tuned.backend.encoder is context.encoder
    assert np.array_equal(tuned.predict(rows[0], "phones")[1], frozen.predict(rows[0], "phones")[1])


def test_an_interrupted_tuning_resumes_to_the_same_encoder(encoder, tmp_path, monkeypatch):
    table, frozen, passes = Table.of(*cued(32)), Encoder(encoder, "cpu"), []
    settings = Tuning(least_steps=1, head_steps=2)

    def interrupted(lengths, size, seed, number):
        passes.append(number)
        if passes == [0, 1]:
            raise KeyboardInterrupt
        return like_lengths(lengths, size, seed, number)

    whole = tune(frozen, table, table.seen, settings, 0, None)
    monkeypatch.setattr(tuning, "like_lengths", interrupted)
    with pytest.raises(KeyboardInterrupt):
        tune(frozen, table, table.seen, settings, 0, tmp_path)
    resumed = tune(frozen, table, table.seen, settings, 0, tmp_path)
    assert passes == [0, 1, 1, 2] and resumed.fingerprint() == whole.fingerprint()
    other = tune(frozen, table, table.seen[1:], settings, 0, tmp_path)
    assert len({each.fingerprint() for each in (frozen, whole, other)}) == 3


def test_tuning_needs_an_encoder(refusal, table_file, rows):
    assert "needs --encoder" in refusal(train.main, table_file, "--fine-tune")
    with pytest.raises(ValueError, match="needs an encoder"):
        mdat.Classifier(fine_tune=True).fit(*rows[:2])


def test_held_rows_are_a_share_of_each_class_and_copies_go_one_way():
    table = Table.of([f"t{n % 120}" for n in range(240)], [n % 120 < 30 for n in range(240)])
    held = hold_back(table, table.seen, np.arange(240) % 120, Tuning(), 0)
    assert np.array_equal(held[:120], held[120:]) and (held[:30].sum(), held.sum()) == (5, 40)
    assert (
        hold_back(table, table.seen, np.arange(240), replace(Tuning(), most_held=5), 0).sum() == 5
    )


@given(st.integers(800, 1200), st.integers(0, 9))
def test_a_pass_has_every_row_once_in_batches_of_like_length(count, seed):
    lengths = np.random.RandomState(seed).randint(5, 60, count)
    batches = like_lengths(lengths, 16, seed)
    assert sorted(np.concatenate(batches)) == [*range(count)] and max(map(len, batches)) == 16
    assert sum(lengths[batch].max() * len(batch) for batch in batches) < 1.15 * lengths.sum()
