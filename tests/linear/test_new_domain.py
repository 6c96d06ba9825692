"""A domain with no labels: when it is adapted to, and what is expected of it. Data is generated."""

import csv
import json
import random
from functools import partial

import numpy as np
import pytest
from fitting import EVEN, WORDS, accuracy, fit, joined, table, unlabelled
from report_page import Page

import mdat
import predict
import train
from mdat.linear.adapt import ESTIMATED_SHARES, NO_ADAPTATION
from mdat.linear.expectation import NEVER_SEEN
from mdat.linear.findings import Gain
from mdat.linear.settings import Hiding
from mdat.report.scores import calibration_error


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
    assert expected.low < accuracy(found, test) < expected.high < expected.low + 25
    assert calibration_error(np.array(test[1]), found.predict(test[0], "n")[1]) < 5


@pytest.mark.slow
def test_class_shares_are_estimated_where_the_labelled_domains_differ_in_them():
    rows = table({"a": [6, 1], "b": [1, 6], "c": [5, 1], "d": [1, 5]}, 400, sure=0.5)
    new = partial(table, {"new": [1, 6]}, 1000, sure=0.5)
    adapted = fit(*joined(rows, unlabelled(new(1))), recipe=WORDS)
    assert chosen(adapted) == ESTIMATED_SHARES
    assert accuracy(adapted, new(2)) > accuracy(fit(*rows, recipe=WORDS), new(2)) + 3


def test_domains_that_share_no_meaning_are_not_adapted_to_and_the_model_says_why():
    rows = table(dict.fromkeys("abcd", (2, 1)), meaning=lambda domain, label: f"{domain}{label}")
    model = fit(*joined(rows, unlabelled(table({"new": [2, 1]}))), recipe=WORDS)
    assert chosen(model) == NO_ADAPTATION
    assert "no clear gain" in model.training.record["no_self_training"]["new"]
    for name in ("new", NEVER_SEEN):
        assert "no better than naming the commonest class" in model.new_domains[name].describe(name)


def test_a_gain_is_clear_only_beyond_chance_and_with_no_domain_harmed():
    def clear(*points):
        changes = [np.sign(p) * (np.arange(1000) < 10 * abs(p)) for p in points]
        return Gain.of(changes, Hiding()).clear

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
    assert "No self-training on the unlabelled rows of n (100): only two labelled domains" in out
    assert "nothing says how well the model does on n" in err


@pytest.mark.slow
def test_the_commands_say_what_was_chosen_and_what_to_expect(tmp_path, capsys):
    file = save(tmp_path / "t.csv", joined(dialects("abc"), unlabelled(dialects("n", seed=1))))
    train.main([file, "--no-baselines", "--out", model := str(tmp_path / "m")])
    out, results = capsys.readouterr().out, json.loads((tmp_path / "m/results.json").read_text())
    expected = results["new_domains"]["n"]["expected_accuracy"]
    sentence = f"On 'n', expect about {expected:.0f}% accuracy"
    assert "3 domains hidden in turn" in out and "Self-training on the unlabelled rows of n" in out
    assert sentence in out and mdat.load(model).new_domains_["n"].expected_accuracy == expected
    assert Page(tmp_path / "m/report.html").rows["unlabelled"][1][:2] == ["n", f"{expected:.1f}%"]

    for domain, said in ("n", sentence), ("other", "On a new domain, expect about"):
        predict.main([model, file, "--as-domain", domain])
        assert capsys.readouterr().err.count(said) == 1

    train.main([file, "--no-baselines", "--no-adapt"])
    assert "rows of n (500): it is turned off" in capsys.readouterr().out
