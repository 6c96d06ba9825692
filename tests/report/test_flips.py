"""The report's phrases that point to one class in one domain, and to another in another."""

import csv
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from experiments.public_tables import READERS
from mdat.paper import generated
from mdat.report.flips import find_flips, upper_tail


def flips_of(rows):
    texts, *named = zip(*rows, strict=True)
    (labels, label), (names, domain) = (np.unique(v, return_inverse=True) for v in named)
    return {
        phrase: {names[s.domain]: (labels[s.label], s.agreeing, s.texts) for s in sides}
        for phrase, sides in (find_flips(texts, label, domain) or {}).items()
    }


def reviews():
    return [
        (text, ("negative", "positive")[label], domain)
        for domain in generated.DOMAINS
        for text, label in zip(*generated.reviews(domain, "train"), strict=True)
    ]


def planted(phrase, agreeing=40, dissenting=0):
    """Random texts, and others with a phrase that means y in the domain a, and n in b."""
    rng, rows = random.Random(0), []
    for domain, meant, other in ("ayn", "bny"):
        kinds = [("", "y"), ("", "n")] * 1000
        kinds += [(phrase, meant)] * agreeing + [(phrase, other)] * dissenting
        for words, label in kinds:
            before, after = (rng.randrange(10**6) for _ in range(2))
            rows.append((f"w{before} {words} w{after}", label, domain))
    return rows


def test_flips_are_the_generated_ones_with_their_counts():
    rows = reviews()
    found = flips_of(rows)
    assert set(found) == {
        p for pairs in generated.TWO_FACED.values() for pair in pairs for p in pair
    }
    for domain, label in (("phones", "positive"), ("batteries", "negative")):
        seen = [y for text, y, d in set(rows) if d == domain and "runs fast" in text]
        assert found["runs fast"][domain] == (label, seen.count(label), len(seen))


@pytest.mark.parametrize("seed", range(3))
def test_neither_uneven_classes_nor_a_word_that_tells_in_one_domain_is_a_flip(seed):
    rng, rows = random.Random(seed), []
    for domain, share in (("a", 0.8), ("b", 0.2), ("c", 0.5)):
        for _ in range(1500):
            label, words = rng.random() < share, rng.choices(range(300), k=8)
            words += [rng.randrange(20) + 20 * label] * 2 * (domain == "c")
            rows.append((" ".join(f"w{n}" for n in words), label, domain))
    assert flips_of(rows) == {}


def test_false_friends_flip_between_languages_and_not_once_those_are_shuffled(real_data):
    rows = [row[:3] for row in READERS["xsid"](real_data)]
    sides = flips_of(rows)["stelle"]  # stars, and "set"
    assert (sides["it"][0], sides["de"][0]) == ("RateBook", "alarm/set_alarm")
    shuffled = random.Random(0).sample([row[2] for row in rows], len(rows))
    assert flips_of([(*row[:2], d) for row, d in zip(rows, shuffled, strict=True)]) == {}


@given(st.integers(1, 60), st.integers(1, 60), st.integers(0, 200), st.integers(0, 60))
def test_the_tail_bounds_fishers_test_closely(drawn, good, more, part):
    total = max(drawn, good) + more
    least = max(0, drawn + good - total)
    k = least + part * (min(drawn, good) - least) // 60
    exact = stats.hypergeom.sf(k - 1, total, good, drawn)
    (bound,) = upper_tail(*np.array([[k], [drawn], [good], [total]]))
    assert exact * 0.999999 <= bound and (exact > 0.01 or bound < 1.2 * exact)


@pytest.mark.parametrize(
    ("phrase", "shown"),
    [
        ("cold", "cold"),
        ("(cold)", "cold"),
        ("isn't", "isn't"),
        ("5 stars", "5 stars"),
        ("冷", "冷"),
    ],
)
def test_a_flip_is_shown_as_whole_words(phrase, shown):
    assert list(flips_of(planted(phrase))) == [shown]


@pytest.mark.parametrize("phrase", ["4", "4.1", "!", "&gt;"])
def test_numbers_and_signs_are_no_phrases(phrase):
    assert flips_of(planted(phrase)) == {}


def test_a_passage_that_is_passed_on_counts_once_and_the_words_around_it_still_count():
    passage = "one two three four five six seven eight nine"
    retweets = [(f"{n}: {passage}", y, d) for n in range(40) for d, y in ("ay", "bn")]
    assert flips_of(planted("") + retweets) == {}
    signed = [(f"{text.rsplit(' ', 1)[0]}. {passage}", *rest) for text, *rest in planted("cold")]
    assert list(flips_of(signed)) == ["cold"]


def test_a_slight_lean_is_no_flip_however_many_texts_show_it():
    assert flips_of(planted("cold", 650, 350)) == {}
    assert list(flips_of(planted("cold", 850, 150))) == ["cold"]


@pytest.mark.parametrize("text", ["", "?", "a", "&#" + "9" * 5000 + ";"], ids=len)
def test_texts_with_next_to_no_words_have_no_flips(text):
    assert flips_of([(text, label, domain) for label in "yn" for domain in "ab"]) == {}


def test_real_words_flip_once_one_domains_labels_are_swapped(real_data):
    rows = [
        (text, (label == "1") != domain.startswith("yelp"), domain)
        for text, label, domain, _ in READERS["uci"](real_data)
    ]
    assert {"great", "good", "bad", "the best", "terrible"} <= set(flips_of(rows))


def test_retweets_and_small_words_do_not_flip_between_disasters(real_data):
    rows = []
    for path in sorted(real_data.glob("crisislex/*.csv")):
        with path.open(encoding="utf-8", newline="") as file:
            read = csv.DictReader(file, skipinitialspace=True)
            rows += [(row["Tweet Text"], row["Information Type"], path.name) for row in read]
    some = [row for row in rows if "Boston" in row[2] or "floods" in row[2]]
    for table in (rows, some):
        assert all(phrase.isalpha() and phrase not in ("this", "est") for phrase in flips_of(table))
