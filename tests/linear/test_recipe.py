"""The default recipe: its features, its fit, and the command around it. All data is generated."""

import json
import math
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from fitting import EVEN, WORDS, accuracy, fit, joined, predicted, table, unlabelled
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC

import train
from experiments import few_labels, ingredients, new_domain, peers, public_tables
from mdat import data
from mdat.checkpoints import load_weights
from mdat.cli import out_folder
from mdat.cli import table as table_run
from mdat.cli.benchmark import domain_scores
from mdat.cli.benchmark_tables import counts_table
from mdat.errors import UserError
from mdat.linear import hashing
from mdat.linear.calibration import factors
from mdat.linear.features import Vocabulary
from mdat.linear.fit import LinearLearner
from mdat.linear.sample import matrix
from mdat.linear.settings import DEFAULT, Recipe
from mdat.network.learner import task_of
from mdat.paper import generated
from mdat.report import baseline, scores
from mdat.saved_model import load_model

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def fitted():
    return fit(*table({"a": [3, 1, 1], "b": [1, 1, 3]}))


@pytest.mark.parametrize(
    "words", [["ab", "ba", "ab", "ba", "abcde"], ["好", "用", "好", "😀", "!"]]
)
def test_ngrams_are_words_pairs_triples_gaps_and_pieces_of_words(words):
    grams = Counter(tuple(words[i : i + n]) for n in (1, 2, 3) for i in range(len(words) - n + 1))
    grams.update((a, "...", b) for i, a in enumerate(words) for b in words[i + 2 : i + 4])
    for word in (f" {word} " for word in words):
        grams.update(word[i : i + n] for n in (2, 3, 4, 5) for i in range(len(word) - n + 1))
    _, hashes = hashing.ngrams([f" {' '.join(words)} "], True)
    assert sorted(Counter(hashes.tolist()).values()) == sorted(grams.values())


def test_features_are_sublinear_counts_at_a_length_that_includes_unknown_words():
    recipe = Recipe(shapes=(1, 0, 0, 0, 0), idf_power=1)
    vocabulary = Vocabulary.fit(["a b", "a", "a"], recipe)
    a, rare = 1 + math.log(2), 1 + math.log(4 / 2)
    (entries,) = vocabulary.entries(["a a b new"])
    length = math.hypot(a, rare, rare)
    assert sorted(entries.values) == pytest.approx(sorted([a / length, rare / length]), abs=1e-3)


VOCABULARY = Vocabulary.fit(["ab ba 好 a b", "ab ba 好 a b", "b好b!"], DEFAULT)


@given(st.lists(st.text("ab 好!\n\0\ud800", max_size=12), min_size=1, max_size=6))
def test_a_texts_features_do_not_depend_on_its_neighbours_or_its_case(texts):
    def dense(texts):
        return matrix(VOCABULARY.entries(texts), len(VOCABULARY)).toarray()

    assert np.allclose(dense(texts), np.vstack([dense([text.upper()]) for text in texts]))


def test_hashes_do_not_depend_on_the_width_of_numpys_default_integer(monkeypatch):
    from mdat.network.ngrams import Ngrams

    def both(texts):
        vocabulary, ngrams = Vocabulary.fit(texts, DEFAULT), Ngrams.fit(texts, 999, 999)
        return matrix(vocabulary.entries(texts), len(vocabulary)).toarray(), *ngrams.arrays(texts)

    texts = table(EVEN, 100)[0]
    wide, arange = both(texts), np.arange
    monkeypatch.setattr(np, "arange", lambda *a, dtype=np.int32: arange(*a, dtype=dtype))
    assert all(map(np.array_equal, wide, both(texts)))


def test_a_score_is_its_shared_terms_plus_its_private_terms_plus_a_bias(fitted):
    model, text = fitted, "c0w1 c2w3 c1w4 unknown"
    (entries,), slots = model.backend.ngrams.entries([text]), model.slots(["b"])
    shared, private = (
        np.bincount(c, a, 3) for _, c, a in model.backend.linear.terms(entries, slots)
    )
    total = (shared + private + model.backend.linear.bias[slots[0]])[None]
    (odds,) = np.exp(total * factors(total, model.backend.linear.calibration[slots[0]]))
    assert shared.any() and private.any()
    assert model.predict([text], "b")[1][0] == pytest.approx(odds / odds.sum(), abs=1e-6)


def test_domains_share_when_they_agree_and_keep_apart_when_they_do_not():
    many = dict.fromkeys("abcdefghij", (1, 1))
    rows, test = table(many, 12, words=25), table(many, 100, 1, words=25)
    pooled = fit(*rows[:2], recipe=WORDS)
    together = accuracy(pooled, [*test[:2], None])
    assert accuracy(fit(*rows, recipe=WORDS), test) > together - 2 > 75

    flipped = partial(table, EVEN, meaning=lambda domain, label: label ^ (domain == "b"))
    assert accuracy(fit(*flipped()), flipped(seed=1)) > 90


def test_a_large_domain_keeps_to_its_labels_and_a_small_one_can_receive_another():
    rows = joined(table({"a": [1, 1, 0], "b": [0, 1, 1]}, sure=1), table({"small": [1, 1, 0]}, 4))
    model = fit(*rows, recipe=WORDS)
    assert model.predict(["c2w1 c2w2 c2w3 c2w4"], "small")[0] == [2]
    assert model.predict(["c2w1 c2w2 c1w3"] * 2, ["a", "b"])[0] == [1, 2]


def test_many_classes_are_learnt_from_their_nearest_rivals():
    shares = {"a": [1] * 25}
    assert accuracy(fit(*table(shares, 500, words=3)), table(shares, 300, 1, words=3)) > 88


def test_the_metric_moves_the_predictions_towards_a_rare_class():
    make = partial(table, {"a": [12, 1]}, sure=0.4)
    rows, test = make(1500), make(4000, 1)
    found = [
        predicted(fit(*rows, recipe=replace(WORDS, metric=m)), test)
        for m in ("accuracy", "macro-f1")
    ]
    truth = np.array(test[1])
    assert scores.accuracy(truth, found[0]) > scores.accuracy(truth, found[1])
    assert scores.macro_f1(truth, found[1]) > scores.macro_f1(truth, found[0]) + 3


def test_confidence_is_calibrated_and_held_out_rows_do_not_vouch_for_their_copies():
    rows, test = table(EVEN, 400, sure=0.4), table(EVEN, 3000, 1, sure=0.4)
    found = fit(*joined(rows, rows, unlabelled(table(EVEN, 2))), recipe=WORDS)
    probabilities = found.predict(test[0], test[2])[1]
    assert scores.calibration_error(np.array(test[1]), probabilities) < 3
    held_out = scores.accuracy(np.array(rows[1]), found.training.held_out[:800].argmax(1))
    assert held_out == pytest.approx(accuracy(found, test), abs=4)
    assert len(found.training.held_out) == 1600


def test_a_weight_of_zero_drops_a_row_and_a_large_one_wins_a_conflict():
    rows, wrong = table(EVEN, 60), [["x y z"] * 2, [0, 1], ["a"] * 2]
    plain = fit(*rows).predict(rows[0], rows[2])[1]
    dropped = fit(*joined(rows, wrong), [1] * 120 + [0, 0])
    assert np.array_equal(dropped.predict(rows[0], rows[2])[1], plain)
    for label, weights in enumerate(([9, 1], [1, 9])):
        model = fit(*joined(rows, wrong), [1] * 120 + weights)
        assert model.predict(["x y z"], "a")[0] == [label]


row = st.tuples(st.text("ab !", max_size=6), st.sampled_from("xyz") | st.none(), st.integers(0, 2))


@given(st.lists(row, max_size=8))
def test_any_tiny_table_gives_probabilities(rows):
    texts, labels, domains = zip(("one", "x", 0), ("two", "y", 0), *rows, strict=True)
    model = fit(texts, labels, domains)
    assert model.labels == sorted(set(labels) - {None})
    assert model.predict(texts, domains)[1].sum(1) == pytest.approx(1, abs=1e-5)


def test_what_cannot_be_fitted_is_refused():
    with pytest.raises(UserError, match="two classes"):
        fit(["a", "b"], ["x", None])
    with pytest.raises(UserError, match="no words"):
        fit(["", " "], ["x", "y"])
    with pytest.raises(ValueError, match="one length"):
        fit(["a"], ["x", "y"])


def test_a_model_keeps_at_most_its_weights_and_the_ones_that_matter():
    rows = table(EVEN)
    model = fit(*rows, recipe=replace(WORDS, weights=50))
    assert len(model.backend.linear.shared.values) + len(model.backend.linear.private.values) == 50
    assert accuracy(model, table(EVEN, seed=1)) > 90


def test_a_saved_model_predicts_the_same_from_threads_and_with_only_numpy(fitted, tmp_path):
    texts = table(EVEN, 20)[0]
    expected = fitted.predict(texts, "a")[1]
    fitted.save(str(tmp_path))
    with ThreadPoolExecutor(4) as pool:
        found = pool.map(partial(load_model(tmp_path).predict, domain="a"), [texts] * 8)
    assert all(np.array_equal(probabilities, expected) for _, probabilities in found)
    code = "import sys; sys.modules.update(torch=None, scipy=None, sklearn=None)\n"
    code += f"from saved_model import load_model; load_model({str(tmp_path)!r}).predict(['a'])"
    subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=True)


def test_the_baselines_are_the_pipelines_that_they_claim_to_be():
    texts, labels, domains = map(np.array, table({"a": [4, 1, 1], "b": [1, 1, 4]}, sure=0.4))
    known, new = np.arange(0, 400, 2), np.arange(1, 400, 2)
    found = baseline.peer_predictions(texts, labels, (domains == "b") * 1, known, new)

    def pipeline(weight, known, new):
        words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
        characters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True)
        model = make_pipeline(make_union(words, characters), LinearSVC(C=0.5, class_weight=weight))
        return model.fit(texts[known], labels[known]).predict(texts[new]).tolist()

    for weight, suffix in ((None, ""), ("balanced", ", balanced")):
        assert found["pooled" + suffix].tolist() == pipeline(weight, known, new)
        own = pipeline(weight, known[:100], new[:100]) + pipeline(weight, known[100:], new[100:])
        assert found["per domain" + suffix].tolist() == own


def test_the_verdict_says_plainly_when_a_baseline_wins():
    def verdict(times):
        truth, ours = np.tile([0] * 8 + [1] * 2, times), np.tile([0] * 5 + [1] * 5, times)
        peers = {"major": 0 * truth, "other": 0 * truth + 1}
        return scores.verdict(scores.compare_with_best(truth, ours, peers, 0 * truth, "a"))

    assert "In accuracy, the baseline beats mdat by 10.00 (that baseline: major)" in verdict(100)
    assert "In macro-F1, mdat beats the best baseline" in verdict(100)
    assert "In accuracy, there is no clear difference from the best baseline: -10.00" in verdict(1)


@pytest.fixture
def file(tmp_path):
    rows = zip(*joined(table(EVEN, 60), [["only once"], ["lone"], ["a"]]), strict=True)
    (tmp_path / "t.csv").write_text(
        "text,label,domain\n" + "".join("{},{},{}\n".format(*r) for r in rows)
    )
    return tmp_path / "t.csv"


def run(out, *flags):
    train.main([*map(str, flags), "--out", str(out)])
    return json.loads((out / "results.json").read_text())


def test_the_saved_model_is_refitted_to_all_rows_but_never_to_a_test_file(file, tmp_path, capsys):
    results = run(tmp_path / "m", file)
    out, err = capsys.readouterr()
    assert "the saved one is refitted to all 121" in out and "no test row: 'lone'" in err
    assert results["runs"][0]["refitted"] and "liblinear" in results["runs"][0]["solver"]
    texts = [line.split(",")[0] for line in file.read_text().splitlines()[1:]]
    assert np.array_equal(
        load_model(tmp_path / "m").backend.ngrams.hashes, Vocabulary.fit(texts, DEFAULT).hashes
    )

    (tmp_path / "test.csv").write_text("text,label,domain\nqq,0,a\nc1w1 c1w2,1,elsewhere\n")
    assert not run(tmp_path / "n", file, "--test", tmp_path / "test.csv")["runs"][0]["refitted"]
    assert not len(next(load_model(tmp_path / "n").backend.ngrams.entries(["qq"])).values)


def test_a_failure_in_the_baselines_loses_nothing_else(file, tmp_path, monkeypatch, capsys):
    def fail(*_):
        assert load_model(tmp_path / "m").labels and (tmp_path / "m/results.json").exists()
        raise MemoryError

    monkeypatch.setattr(baseline, "peer_predictions", fail)
    results = run(tmp_path / "m", file)
    assert "left out: MemoryError" in capsys.readouterr().err
    assert results["average"] > 70 and "baseline" not in results


@pytest.mark.parametrize("flags", [[], ["--epochs", 1]])
@pytest.mark.slow
def test_a_stop_between_the_model_and_its_results_can_be_completed(flags, file, tmp_path, refusal):
    out, write = tmp_path / "m", out_folder.write

    def stopped(path, *rest):
        if path.name == "results.json":
            raise KeyboardInterrupt
        write(path, *rest)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit, match="130"):
        patch.setattr(out_folder, "write", stopped)
        run(out, file, *flags)
    assert (out / "model.json").exists()
    assert refusal(train.main, file, *flags, "--seed", 1, "--out", out)
    assert "baseline" in run(out, file, *flags) and not (out / "resume").exists()
    assert "--overwrite" in refusal(train.main, file, *flags, "--out", out)


def test_a_model_that_appears_while_the_table_is_read_is_kept(fitted, file, monkeypatch, refusal):
    out, read = file.parent / "m", table_run.read_and_split
    monkeypatch.setattr(table_run, "read_and_split", lambda *a: fitted.save(out) or read(*a))
    assert "--overwrite" in refusal(train.main, file, "--out", out)
    assert load_model(out).labels == [0, 1, 2] and not (out / "resume").exists()


@pytest.mark.parametrize("flag", ["--network", "--alpha=0.5", "--beta=2", "--epochs=1"])
def test_the_networks_flags_select_it_and_refuse_a_metric(flag, refusal):
    assert train.parse(["--sample", flag]).network and not train.parse(["--sample"]).network
    assert "not for the network" in refusal(train.main, "--sample", flag, "--metric", "accuracy")


@pytest.fixture
def few_rows(monkeypatch):
    monkeypatch.setattr(generated, "ROWS", {"train": 240, "test": 160, "unlabel": 60})


def test_a_benchmark_reads_no_target_label_or_test_text_and_keeps_its_model(few_rows, tmp_path):
    reviews, found = data.load_amazon(generated.DOMAINS, sample=True), []
    for _ in range(2):
        rows = counts_table(reviews.adaptation("cars"), generated.DOMAINS)
        found.append(LinearLearner().fit(rows, rows.seen).answer(rows, rows.splits.test).argmax(1))
        for splits in (reviews.labelled, reviews.large):
            splits["cars"] = replace(splits["cars"], labels=1 - splits["cars"].labels)
    assert np.array_equal(*found) and len(set(found[0])) == 2

    results = run(tmp_path, "--sample", "--benchmark", "fdu")
    model, test = load_model(tmp_path / "seed-0"), generated.reviews("cars", "test")
    assert results["domains"]["cars"]["accuracy"] == pytest.approx(accuracy(model, [*test, "cars"]))
    files = data.read_fdu(generated.DOMAINS, sample=True).values()
    seen = [text for file in files for text in file.train[0] + file.unlabelled]
    assert np.array_equal(model.backend.ngrams.hashes, Vocabulary.fit(seen, DEFAULT).hashes)


def test_a_run_on_counts_keeps_weights_that_give_its_scores(few_rows, tmp_path):
    (found,) = run(tmp_path, "--sample", "--benchmark", "msuda", "--target", "cars")["runs"]
    dataset = data.load_amazon(generated.DOMAINS, sample=True).adaptation("cars")
    rows = counts_table(dataset, generated.DOMAINS)
    network, _ = load_weights(tmp_path / f"{found['name']}.pt")
    inputs = task_of(rows, None)[0].inputs
    guess = network.predict(inputs, rows.splits.test).argmax(1)
    assert domain_scores(rows, rows.splits.test, guess)["cars"]["accuracy"] == found["accuracy"]


def test_a_version_2_folder_still_gives_its_predictions():
    texts = ["it runs fast", "it runs fast", "The CAR is awful!", "the screen is great 好 😀", ""]
    model = load_model(ROOT / "tests/model-v2")
    labels, probabilities = model.predict(texts, ["phones", "batteries", "cars", None, "cars"])
    assert labels[:4] == ["positive", "negative", "negative", "positive"]
    when_saved = [0.98462, 0.00563, 0.04339, 0.95956, 0.39349]
    assert probabilities[:, 1].tolist() == pytest.approx(when_saved, abs=1e-4)


def test_an_e5_model_gets_its_prefix_which_changes_the_caches_key_and_is_saved(tmp_path):
    pytest.importorskip("sentence_transformers")
    from mdat.encoder.encode import Encoder, usual_prompt

    names = "intfloat/e5-small-v2", "/a/multilingual-e5-base", "x/multilingual-e5-large-instruct"
    assert [usual_prompt(name) for name in names] == ["query: ", "query: ", ""]
    encoder = Encoder("sentence-transformers/all-MiniLM-L6-v2", "cpu")
    plain, prefixed = encoder.fingerprint(), encoder.encode(["query: hello"])
    encoder.prompt = "query: "
    assert encoder.fingerprint() != plain
    fit(["good", "bad"], [1, 0], encoder=encoder).save(tmp_path)
    assert np.allclose(load_model(tmp_path).backend.encoder.encode(["hello"]), prefixed, atol=1e-5)


@pytest.mark.slow
def test_the_peers_and_a_new_domain_are_measured_on_the_sample(few_rows, tmp_path, monkeypatch):
    monkeypatch.setattr(new_domain, "DRAWS", 1)
    monkeypatch.setattr(new_domain, "LABELS", (30,))
    flags = ["--sample", "--tables", "uci", "--out"]
    peers.main([*flags, str(tmp_path / "p"), "--methods", "mdat", "scikit-learn-pooled"])
    ours, theirs = runs = json.loads((tmp_path / "p/results.json").read_text())["runs"]
    assert ours["accuracy"] > theirs["accuracy"] > 50 and ours["megabytes"] > 0
    assert peers.summary(runs)[1][3].startswith(f"{ours['accuracy'] - theirs['accuracy']:+.2f}")
    new_domain.main([*flags, str(tmp_path / "n")])
    assert len(json.loads((tmp_path / "n/results.json").read_text())["runs"]) == 3


@pytest.mark.slow
def test_the_public_tables_have_their_published_sizes(real_data):
    tables = (public_tables.load(name, real_data) for name in public_tables.READERS)
    sizes = [(len(table.own_rows), len(table.splits.test)) for table in tables]
    assert sizes == [(2914, 1249), (7500, 4500), (3450, 5750), (2400, 600), (9199, 2300)]


@pytest.mark.slow
def test_each_removed_ingredient_changes_the_model(few_rows, tmp_path):
    ingredients.main(["--sample", "--benchmarks", "fdu", "--out", str(tmp_path)])
    used = [name for name, (users, _) in ingredients.REMOVED.items() if "fdu" in users]
    assert len({path.name for path in tmp_path.rglob("*.safetensors")}) == len(used) == 4


@pytest.mark.slow
def test_few_labels_scores_three_models_and_resumes(few_rows, tmp_path, capsys):
    for _ in range(2):
        few_labels.main(["--sample", "--rows", "20", "--out", str(tmp_path)])
    runs = json.loads((tmp_path / "results.json").read_text())["runs"]
    assert [(r["model"], len(r["domains"])) for r in runs] == [(m, 3) for m in few_labels.MODELS]
    assert capsys.readouterr().out.split()[-3:] == [f"{r['accuracy']:.2f}" for r in runs]
