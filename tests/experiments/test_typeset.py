"""Comparing folders of runs: the arithmetic, the two formats, and what is refused."""

import json
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from experiments import comparison, typeset
from mdat.paper.report import summarise

RESULTS = Path(__file__).parents[2] / "results"
SCRIPT = RESULTS / "ledger/amazon/mdd-clock"


def run(name, *scores, **more):
    domains = {f"R&D|{i}": {"accuracy": score} for i, score in enumerate(scores)}
    own = {"name": name, "seed": int(name[-1]), "accuracy": sum(scores) / len(scores)}
    return own | {"domains": domains} | more


@pytest.fixture
def folder(tmp_path):
    def write(name, *runs, **settings):
        (tmp_path / name).mkdir()
        settings = {"experiment": "fdu table", "seed": 0, "data_hash": "a"} | settings
        content = summarise(runs, [*runs[0]["domains"]]) | {"settings": settings, "runs": runs}
        (tmp_path / name / "results.json").write_text(json.dumps(content | {"format": 1}))
        return str(tmp_path / name)

    return write


def test_changes_are_paired_by_run_or_else_by_domain():
    ours, theirs = [run("0", 71), run("1", 82), run("2", 93)], [run("2", 90), run("0", 70)]
    # Differences 1, 2 and 3: the mean is 2, its error 1 / sqrt(3), and Student's t 4.303.
    assert comparison.change(ours, [*theirs, run("1", 80), run("3", 0)]) == "+2.00 [-0.48, +4.48]"
    assert comparison.change([run("0", 1, 12, 23)], [run("0", 0, 10, 20)]) == "+2.00 [-0.48, +4.48]"
    assert comparison.change(ours[:1], theirs) == "+1.00" and comparison.change(ours, []) == "-"


@given(st.lists(st.integers(0, 90), min_size=2, max_size=9), st.integers(1, 10))
def test_a_lead_that_every_run_has_is_certain_however_the_runs_differ(scores, lead):
    theirs, ours = ([run(str(n), s + more) for n, s in enumerate(scores)] for more in (0, lead))
    assert comparison.change(ours[::-1], theirs) == f"+{lead}.00 [+{lead}.00, +{lead}.00]"


def test_a_watched_run_is_read_by_four_rules():
    curves = {"test R&D|0": [70, 84, 80], "test R&D|1": [86, 80, 78]}
    _, line = comparison.by_rule({"man": [run("0", 70, 86, epoch=1, curves=curves)]})
    assert line == ["man", "79.00", "78.00", "82.00", "85.00", "1"]


def test_many_domains_give_way_to_the_worst():
    lines = comparison.brief({"a": [run("0", 100, 9, *[80] * 8)]}, "a", {})
    assert lines[0][1:3] == ["worst domain", "average"] and lines[1][1:3] == ["9.00", "74.90"]


def test_a_table_has_names_spreads_the_best_in_bold_and_changes(folder, capsys):
    first = folder("a", run("seed-0", 79, 60), run("seed-1", 81, 60))
    second = folder("b", run("seed-0", 70, 71), run("seed-1", 70, 73))
    flags = [first, second, "--names", "alpha_0", "Ours", "--against", "Ours"]
    typeset.main(flags)
    assert capsys.readouterr().out.splitlines()[:5] == [
        r"| method | R&D\|0 | R&D\|1 | average | change from Ours | runs |",
        "|---|---:|---:|---:|---:|---:|",
        r"| alpha\_0 | **80.00 ± 1.41** | 60.00 ± 0.00 | 70.00 ± 0.71 | -1.00 [-1.00, -1.00] | 2 |",
        "| Ours | 70.00 ± 0.00 | **72.00 ± 1.41** | **71.00 ± 0.71** | - | 2 |",
        "",
    ]
    typeset.main([*flags, "--format", "latex"])
    lines = capsys.readouterr().out.splitlines()
    assert lines[0] == r"\begin{tabular}{lrrrrr}" and r"& R\&D\textbar{}0 &" in lines[2]
    assert lines[4].startswith(r"alpha\_0 & \textbf{80.00 $\pm$ 1.41} & 60.00 $\pm$ 0.00 &")
    assert lines[4].endswith(r"& $-$1.00 [$-$1.00, $-$1.00] & 2 \\")
    assert all(line.startswith("% ") for line in lines[lines.index(r"\end{tabular}") + 1 :])


@pytest.mark.parametrize(
    ("other", "settings", "cause"),
    [
        (run("seed-0", 1), {"data_hash": "b"}, "other data"),
        (run("seed-0", 1), {"sample": True}, "other data (a; generated a)"),
        (run("seed-0", 1), {"dev_only": True}, "other scored rows"),
        (run("seed-0", 1), {"seed": 3}, "other seeds of the split"),
        (run("seed-0", 1, split="y"), {}, "other splits"),
        (run("seed-0", 1, 2), {}, "other domains"),
        (run("fold-1-seed-0", 1), {}, "other folds or targets"),
    ],
)
def test_runs_on_other_data_or_splits_are_refused(other, settings, cause, folder, refusal):
    folders = folder("a", run("seed-0", 1, split="x")), folder("b", other, **settings)
    assert cause in refusal(typeset.main, *folders)


def test_wrong_folders_and_names_are_refused(folder, refusal, tmp_path):
    cut = folder("cut", *(run(f"fold-{k}-seed-{s}", 1) for k, s in ("00", "10", "01")))
    assert "finish its runs" in refusal(typeset.main, cut)
    assert "no test scores" in refusal(typeset.main, tmp_path)
    assert "split" in refusal(typeset.main, SCRIPT, SCRIPT.with_name("other-folds"))
    assert "a name each" in refusal(typeset.main, SCRIPT, cut, "--names", "one")
    assert "choose from" in refusal(typeset.main, SCRIPT, "--against", "it")
    assert "whole of a benchmark" in refusal(typeset.main, folder("a", run("0", 1)), "--cited", "M")


def test_figures_are_cited_under_their_domains_beside_a_whole_benchmark_only(tmp_path, capsys):
    def lines(folder, *flags):
        typeset.main([str(folder), *flags])
        return [line for line in capsys.readouterr().out.splitlines() if line.startswith("| ")]

    assert lines(SCRIPT, "--cited", "cral", "mdat")[2:] == [
        "| CRAL (cited) | 85.26 | 85.83 | 89.32 | 91.60 | 88.00 | - | - |",
        "| MDAT (cited) | 84.33 | 86.07 | 88.74 | 90.56 | 87.43 | - | - |",
    ]
    assert len(lines(SCRIPT, "--cited")) == len(lines(RESULTS / "evidence/amazon/beta-1")) == 2
    assert len(lines(RESULTS / "stand-in/msuda/mdat")) == len(lines(RESULTS / "office")) == 2
    file = shutil.copy(RESULTS / "ledger/msuda/mdat/results.json", tmp_path)
    results = json.loads(Path(file).read_text())
    Path(file).write_text(json.dumps(results | {"runs": results["runs"][::-1]}))
    head, *_, last = (line.split(" | ") for line in lines(tmp_path))
    assert dict(zip(head, last, strict=True))["kitchen"] == "86.98"
