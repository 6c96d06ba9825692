"""A domain with no labels: when it is adapted to, and what is expected of it. Data is generated."""

import csv
import json
import random
from functools import partial

import numpy as np
import pytest
from fitting import EVEN, WORDS, accuracy, fit, joined, table, unlabelled
from scipy.stats import binomtest

import mdat
import predict
import train
from experiments import new_domain
from mdat.linear.adapt import CENTRED, ESTIMATED_SHARES, MIXED
from mdat.linear.expectation import NEVER_SEEN, Expectation
from mdat.linear.new_domains import Gain
from mdat.paper import generated
from mdat.report.scores import calibration_error

pytestmark = pytest.mark.filterwarnings("ignore:Training ")


def dialects(domains, rows=500, seed=0, shares=(1, 1)):
    """A third of each text's cues are common to all domains, and the rest are its domain's own."""
    rng = random.Random(seed)
    _, labels, names = table(dict.fromkeys(domains, shares), rows, seed)

    def text(label, domain):
        starts = ["common"] * 4 + [domain] * 8
        sides = [label if rng.random() < 0.72 else 1 - label for _ in starts]
        cues = zip(starts, sides, strict=True)
        return " ".join(f"{start}{side}w{rng.randrange(12)}" for start, side in cues)

    return [[*map(text, labels, names)], labels, names]


def chosen(model):
    return model.training.record["adaptation"]["chosen"]


@pytest.mark.parametrize("shares", [(1, 1), (2, 1)])
@pytest.mark.slow
def test_unlabelled_rows_teach_a_domains_words_where_they_taught_the_others(shares):
    make = partial(dialects, shares=shares)
    rows, test = make("abc"), make("n", 2000, 1)
    found = fit(*joined(rows, unlabelled(make("n", 1000, 2))), recipe=WORDS)
    assert found.training.record["no_self_training"] == {} and found.unlabelled_domains == ["n"]
    assert accuracy(found, test) > accuracy(fit(*rows, recipe=WORDS), test) + 2

    expected = found.new_domains["n"]
    assert expected.low < accuracy(found, test) < expected.high < expected.low + 40
    assert expected.beats_commonest_class is None  # only its own labels could show that
    assert calibration_error(np.array(test[1]), found.predict(test[0], "n")[1]) < 5


@pytest.mark.slow
def test_class_shares_are_estimated_where_the_labelled_domains_differ_in_them():
    rows = table({"a": [6, 1], "b": [1, 6], "c": [5, 1], "d": [1, 5]}, 400, sure=0.5)
    new = partial(table, {"new": [1, 6]}, 1000, sure=0.5)
    adapted = fit(*joined(rows, unlabelled(new(1))), recipe=WORDS)
    assert ESTIMATED_SHARES in chosen(adapted)
    assert accuracy(adapted, new(2)) > accuracy(fit(*rows, recipe=WORDS), new(2)) + 3


def test_domains_that_teach_nothing_are_not_adapted_to_and_the_model_says_why():
    rows = table(dict.fromkeys("abcd", (2, 1)), sure=0)
    model = fit(*joined(rows, unlabelled(table({"new": [2, 1]}))), recipe=WORDS)
    assert chosen(model) == "no self-training"
    assert "no clear gain" in model.training.record["no_self_training"]["new"]
    assert "no better than naming the commonest class" in model.new_domains["new"].describe("new")
    assert model.new_domains["new"][:3] == model.new_domains[NEVER_SEEN][:3] == (None, None, None)


def test_a_domain_unlike_the_hidden_ones_gets_no_figure_and_one_like_them_does():
    foreign = table({"foreign": [1, 1]}, 150, meaning=lambda domain, label: f"other{label}")
    new = unlabelled(joined(foreign, table({"alike": [1, 1]}, 150, 1)))
    model = fit(*joined(table(dict.fromkeys("abc", (1, 1)), 150), new), recipe=WORDS)
    assert model.new_domains["foreign"][:3] == (None, None, None)
    assert "unknown" in (said := model.new_domains["foreign"].describe("x")) and "Label 100" in said
    alike = model.new_domains["alike"]
    assert alike.low < accuracy(model, table({"alike": [1, 1]}, 500, 2)) <= alike.high


# Texts that differ only in a number would count as copies, so these spell theirs in letters.
LETTERS, DIGITS = (str.maketrans(*["0123456789", "ghijklmnoq"][::way]) for way in (1, -1))


class Shifted:
    """An encoder whose one telling feature has another zero in each domain."""

    def encode(self, texts):
        return np.array([[float.fromhex(text.translate(DIGITS)), 1] for text in texts], "f")

    encode_cached = encode


def test_vectors_are_centred_where_that_helped_the_hidden_domains():
    def rows(domain, zero, seed):
        labels = np.arange(120) % 2
        values = zero + labels + np.random.RandomState(seed).normal(0, 0.2, 120)
        return [
            [value.hex().translate(LETTERS) for value in values],
            labels.tolist(),
            [domain] * 120,
        ]

    known = joined(*(rows(name, zero, 0) for name, zero in zip("abc", (0, 0.45, 0.9), strict=True)))
    model = fit(*joined(known, unlabelled(rows("n", 5, 1))), recipe=WORDS, encoder=Shifted())
    gains = model.training.record["adaptation"]["gains"]
    assert CENTRED in chosen(model) and MIXED in gains and accuracy(model, rows("n", 5, 2)) > 90


def test_several_labels_a_row_give_a_new_domain_the_shared_answers_and_no_figure():
    texts, labels, domains = table(dict.fromkeys("ab", (1, 1, 1)), 80, sure=1)
    sets = [[label, "any"] if label else [] for label in labels]
    model = fit(*joined([texts, sets, domains], unlabelled(table({"n": [1, 1, 1]}, 60))))
    assert model.new_domains["n"].expected_accuracy is None
    assert set(model.predict(["c1w0 c1w1 c1w2 c1w3"], "n")[0][0]) == {1, "any"}


def test_drift_is_noticed_by_domain_and_not_in_fresh_rows(tmp_path):
    mdat.Classifier().fit((rows := dialects("ab", 150))[0], rows[1], domains=rows[2]).save(tmp_path)
    model, fresh = mdat.load(tmp_path), dialects("a", 200, seed=1)[0]
    (own,), (other,) = model.drift(fresh, "a"), model.drift(fresh, "b")
    assert not own.unlike and own.unfamiliar == 0 and "unlike" not in own.describe()
    assert own.trained_shares[model.model_.labels.index(1)] == pytest.approx(np.mean(rows[1][:150]))
    assert other.unlike and "unlike the training" in other.describe()
    assert not model.drift(fresh, "never seen")[0].unlike and model.drift(fresh[:20], "b") == []

    (strange,) = model.drift([f"zebra {n} common0w1 zebra" for n in range(60)], "a")
    assert strange.unlike and strange.unfamiliar == 0.75 and strange.words[0] == ("zebra", 120)


def test_an_expectation_of_format_3_is_told_as_it_was_stored():
    said = Expectation(56.0, 46.0, 66.0, 55.0, False, 4).describe("x")
    assert "about 56%" in said and "46% to 66%" in said and "commonest answer" in said


def test_a_gain_is_clear_only_beyond_chance_and_with_no_domain_harmed():
    def clear(*points):
        changes = [np.sign(p) * (np.arange(1000) < 10 * abs(p)) for p in points]
        return Gain.of(changes).clear

    assert clear(3, 4, 5) and not clear(3, -3, 1) and not clear(*[30] * 9, -9)


def test_unlabelled_rows_that_are_not_used_come_with_the_reason():
    extra = unlabelled(joined(table({"a": [1, 1]}, 60, 1), table({"new": [1, 1]}, 9)))
    unused = fit(*joined(table(EVEN), extra)).training.record["no_self_training"]
    assert "too many labelled rows" in unused["a"] and "fewer than 50" in unused["new"]


def save(path, columns):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([("text", "label", "domain"), *zip(*columns, strict=True)])
    return str(path)


def test_one_labelled_domain_gives_no_adaptation_and_no_promise(tmp_path, capsys):
    file = save(tmp_path / "t.csv", joined(dialects("a", 100), unlabelled(dialects("n", 100))))
    train.main([file, "--no-baselines"])
    out, err = capsys.readouterr()
    assert "No self-training on the unlabelled rows of n (100): to judge that takes" in out
    assert "On 'n', the accuracy is unknown" in out + err


@pytest.mark.slow
def test_the_commands_say_what_was_chosen_and_what_to_expect(tmp_path, capsys):
    file = save(tmp_path / "t.csv", joined(dialects("abc"), unlabelled(dialects("n", seed=1))))
    train.main([file, "--no-baselines", "--out", model := str(tmp_path / "m")])
    out, results = capsys.readouterr().out, json.loads((tmp_path / "m/results.json").read_text())
    expected = results["new_domains"]["n"]["expected_accuracy"]
    sentence = f"On 'n', expect about {expected:.0f}% accuracy"
    assert "3 domains hidden in turn" in out and "Self-training on the unlabelled rows of n" in out
    assert sentence in out and mdat.load(model).new_domains_["n"].expected_accuracy == expected

    for domain, said in ("n", sentence), ("other", "never saw, the accuracy is unknown"):
        predict.main([model, file, "--as-domain", domain])
        assert capsys.readouterr().err.count(said) == 1

    train.main([file, "--no-baselines", "--no-adapt"])
    assert "rows of n (500): it is turned off" in capsys.readouterr().out


def test_test_rows_of_an_unlabelled_domain_replace_its_estimate(tmp_path):
    rows, test = joined(dialects("ab", 80), unlabelled(dialects("n", 80))), dialects("n", 100, 1)
    files = save(tmp_path / "t.csv", rows), "--test", save(tmp_path / "test.csv", test)
    train.main([*files, "--no-baselines", "--no-report", "--out", str(tmp_path / "m")])
    model = mdat.load(tmp_path / "m")
    true, found = 100 * model.score(test[0], test[1], domains="n"), model.new_domains_["n"]
    interval = binomtest(round(true), 100).proportion_ci(method="wilson")
    assert found[:3] == pytest.approx((true, 100 * interval.low, 100 * interval.high), abs=0.06)
    assert (
        found.commonest_class_accuracy == max(np.bincount(test[1])) and found.measured_rows == 100
    )


@pytest.mark.slow
def test_the_study_runs_on_the_sample(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(generated, "ROWS", {"train": 130, "test": 60})
    new_domain.main(["--sample", "--tables", "uci", "--draws", "1", "--out", str(tmp_path)])
    nested, saved = json.loads((tmp_path / "results.json").read_text())["runs"]
    assert len(nested["sources"]) + len(nested["targets"]) == len(generated.DOMAINS)
    assert 30 < nested["round"]["measured_rows"] <= 50  # the old model knows some texts
    assert min(saved["drift"]["own"]) > 0.8
    assert "generated" in capsys.readouterr().out
