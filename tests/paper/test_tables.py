"""The paper's scripts on a user's table."""

import csv
import json
import random
import re
from functools import partial

import pytest
import torch

from mdat import msuda, predict, train, train_amazon, train_fdu
from mdat.checkpoints import load_weights
from mdat.models import MLP, SharedPrivate
from mdat.paper import tables
from mdat.paper.features import commonest_grams, count_grams, spaced
from mdat.saved_model import load_model
from mdat.table.columns import Layout
from mdat.table.frames import table_from
from mdat.table.reading import Sources, read_table

CUES = {"good": "superb", "bad": "dreadful", "so-so": "middling"}
DOMAINS = "toys", "Home, garden/DIY", "cars"


@pytest.fixture
def quick(small, monkeypatch):
    monkeypatch.setattr(tables, "EPOCH_ROWS", 100)


def write(path, relabel=lambda label, _: label, size=150, seed=0):
    """Generated: three uneven classes, each with its cue among filler words."""
    rng = random.Random(seed)
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["Review", "Sentiment", "Domain"])
        for domain in DOMAINS:
            for label in rng.choices(list(CUES), [6, 3, 2], k=size):
                filler = " ".join(rng.choices("a b c d e f g h i j".split(), k=4))
                writer.writerow(
                    [f"{filler}, {CUES[label].title()}!", relabel(label, domain), domain]
                )
    return path


def run(script, out, *flags):
    script.main(["--epochs", "1", "--out", str(out), *map(str, flags)])
    return json.loads((out / "results.json").read_text())


@pytest.mark.parametrize("script", [train_amazon, train_fdu, msuda], ids=lambda s: s.__name__)
@pytest.mark.slow
def test_a_script_learns_a_table_and_predict_reads_its_folder(script, quick, tmp_path, capsys):
    flags = ["--table", write(tmp_path / "t.csv"), "--lr", 1e-2, "--epochs", 4, "--batch-size", 8]
    flags += ["--target", DOMAINS[1]] * (script is msuda)
    results = run(script, tmp_path / "out", *flags)
    assert min(results["average"], results["linear_average"]) > 85
    assert 35 < results["commonest_average"] < 70
    out = capsys.readouterr().out
    assert "your data" in out and "commonest class" in out and "paper" not in out

    predict.main([str(tmp_path / "out"), str(write(tmp_path / "new.csv", size=20, seed=1))])
    rows = list(csv.DictReader(capsys.readouterr().out.splitlines()))
    assert len(rows) == 60 and sum(r["prediction"] == r["Sentiment"] for r in rows) > 50
    assert load_model(tmp_path / "out").labels == ["bad", "good", "so-so"]


@pytest.mark.slow
def test_a_targets_labels_only_score(quick, tmp_path):
    def scrambled(label, domain):
        return {"good": "new", "bad": "so-so"}.get(label, "bad") if domain == "toys" else label

    found = []
    for name, more in (("honest", ()), ("scrambled", (scrambled,))):
        file = write(tmp_path / f"{name}.csv", *more)
        (result,) = run(msuda, tmp_path / name, "--table", file, "--target", "toys")["runs"]
        found.append(load_weights(tmp_path / name / f"{result['name']}.pt")[0].state_dict())
    torch.testing.assert_close(*found, rtol=0, atol=0)


@pytest.mark.slow
def test_an_unlabelled_domain_is_the_usual_target_and_gets_no_score(quick, tmp_path, capsys):
    file = write(tmp_path / "t.csv", lambda label, domain: "" if domain == "cars" else label)
    results = run(msuda, tmp_path / "out", "--table", file)
    assert [r["target"] for r in results["runs"]] == ["cars"] and results["average"] is None
    assert "sources' development rows" in capsys.readouterr().out
    assert list(run(train_amazon, tmp_path / "all", "--table", file)["domains"]) == [*DOMAINS[:2]]


@pytest.mark.parametrize("target", ["", "cars"])
def test_a_test_file_is_scored_and_never_trains(target, tmp_path):
    test = tmp_path / "test.csv"
    test.write_text("review,sentiment,domain\n" + "zebra,good,cars\n" * 5 + "zebra,odd,toys\n")
    read = read_table(Sources([write(tmp_path / "t.csv")], Layout(), test))
    dataset = tables.dataset_of(read, read.all_domains, False, 0, target)
    labels = {domain: split.labels.tolist() for domain, split in dataset.test.items()}
    assert labels == {"cars": [1] * 5} | ({} if target else {"toys": [-1]})
    assert "superb !" in dataset.vocabulary and "zebra" not in dataset.vocabulary


def test_what_the_scores_miss_gets_a_warning(tmp_path, capsys):
    def warnings(test, target=""):
        read = read_table(Sources([write(tmp_path / "t.csv")], Layout(), test))
        tables.dataset_of(read, read.all_domains, False, 0, target)
        return re.findall("warning: (.*)", capsys.readouterr().err)

    test = tmp_path / "test.csv"
    test.write_text("review,sentiment,domain\n" + "zebra,good,cars\n" * 5 + "okapi,odd,boats\n")
    classes, domains = warnings(test)
    assert "'bad'" in classes and "'good'" not in classes
    assert domains.endswith("'toys', 'Home, garden/DIY'")
    assert [line.endswith("no score: 'toys'") for line in warnings(test, "toys")] == [True]
    assert warnings(None) == warnings(None, "toys") == []


@pytest.mark.slow
def test_a_model_of_ones_own_is_not_promised_to_predict(quick, tmp_path, capsys):
    def network(s, dataset):
        sizes = s.shared, s.private, s.dropout, dataset.classes
        return SharedPrivate(lambda n: MLP(dataset.inputs, [], n, 0), [*dataset.train], *sizes)

    flags = f"--table {write(tmp_path / 't.csv')} --epochs 1 --out {tmp_path}/out"
    train_amazon.main(flags.split(), partial(train_amazon.train, network=network))
    assert "not for predict.py" in capsys.readouterr().err


@pytest.mark.slow
def test_the_other_commands_folder_gets_one_line(quick, tmp_path, capsys):
    file, ours, theirs = (str(tmp_path / name) for name in ("t.csv", "ours", "theirs"))
    run(train_amazon, tmp_path / "ours", "--table", write(tmp_path / "t.csv"))
    train.main([file, "--out", theirs, "--no-baselines", "--no-report"])
    capsys.readouterr()
    for main, flags, cause in (
        (train_amazon.main, ["--table", file, "--out", theirs], "another command's runs"),
        (train.main, [file, "--out", ours], "holds a finished model"),
    ):
        with pytest.raises(SystemExit):
            main(flags)
        said = capsys.readouterr().err
        assert cause in said and "begun" not in said


def test_text_is_read_as_words_and_pairs_in_any_script():
    assert spaced("Don\u2019t,好用 हिन्दी!").split() == [
        "don",
        "'",
        "t",
        ",",
        "好",
        "用",
        "हिन्दी",
        "!",
    ]
    assert commonest_grams(["c c c", "a b", "a b", "b"], 3) == ["b", "a", "a b"]
    rows = count_grams(["A b a b x", ""], {"a b": 0, "b": 1})
    assert rows.dense(2).tolist() == [[2, 2], [0, 0]]


@pytest.mark.parametrize(
    ("script", "flags", "cause"),
    [
        (train_amazon, "--table t.csv --folds 0", "not for --table"),
        (train_fdu, "--sample --text 1", "unrecognized"),
        (train_fdu, "--sample --lr 0", "or more"),
        (train_fdu, "--table absent.csv", "no such file"),
        (msuda, "--table t.csv --target books", "choose from"),
        (msuda, "--table t.csv --no-domain", "needs another domain"),
    ],
)
def test_a_wrong_flag_gets_one_line(script, flags, cause, tmp_path, monkeypatch, refusal):
    monkeypatch.chdir(write(tmp_path / "t.csv").parent)
    assert cause in refusal(script.main, *flags.split())


@pytest.mark.parametrize("script", [train_amazon, train_fdu, msuda], ids=lambda s: s.__name__)
def test_several_labels_a_row_are_refused(script, tmp_path, refusal):
    rows = ({"text": f"row {n}", "label": ["a", "b"][: 1 + n % 2]} for n in range(40))
    (file := tmp_path / "t.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert "one label a row" in refusal(script.main, "--table", file)


def test_near_copies_stay_on_one_side_of_the_split():
    texts = [f"{a} {b} was it" for a in "abcdefgh" for b in "pqrstuvw"]
    copies = [f"{text} https://t.co/{n}x{k}" for k in range(3) for n, text in enumerate(texts)]
    table = table_from(copies, ["yes", "no"] * 96)
    splits = tables.dataset_of(table, table.all_domains, True, 0).splits
    assert len(splits.test) and not {*splits.train % 64} & {*splits.test % 64}
