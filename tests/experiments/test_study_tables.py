"""The baselines on a user's table, and results as LaTeX and Markdown."""

import json

import pytest

from experiments import baselines, typeset


@pytest.mark.slow
def test_the_baselines_run_on_a_table_of_three_classes(
    small, tmp_path, capsys, refusal, monkeypatch
):
    monkeypatch.setattr("mdat.paper.datasets.EPOCH_ROWS", 1)
    phrases = {"great": "good", "awful": "bad", "there": "neither"}
    rows = [
        f"it is {p} {d}{n},{y},{d}" for d in "ab" for n in range(20) for p, y in phrases.items()
    ]
    (table := tmp_path / "t.csv").write_text("\n".join(["text,label,domain", *rows, "it is,,c"]))
    flags = f"--table {table} --epochs 1 --out {tmp_path} --methods".split()
    baselines.main([*flags, "linear", "dann", "mdat", "mt-cnn"])
    out, err = capsys.readouterr()
    assert out.count("on your data") == 3 and "cited" not in out and "left out: 'c'" in err
    for benchmark in baselines.METHODS:
        assert (
            json.loads((tmp_path / benchmark / "linear/results.json").read_text())["average"] > 99
        )
    assert "two classes" in refusal(baselines.main, *flags, "cmsc-svm")
    assert "only for --table" in refusal(baselines.main, "--sample", "--test", table)


def test_results_are_typeset_with_their_spread_over_seeds(tmp_path, capsys, refusal):
    def folder(name, **content):
        (tmp_path / name).mkdir()
        runs = {"format": 1, "settings": {}, "runs": [{"seed": 0}, {"seed": 1}]}
        (tmp_path / name / "results.json").write_text(json.dumps(runs | content))
        return str(tmp_path / name)

    scores = {"R&D|x": {"accuracy": 80, "spread": 1.5}}
    folders = [
        folder("alpha_0", average=80, spread=1.5, domains=scores),
        folder("mdat", average=70, spread=None, domains={}),
    ]
    typeset.main(folders)
    assert capsys.readouterr().out.splitlines() == [
        r"|  | R&D\|x | average | seeds |",
        "|---|---:|---:|---:|",
        r"| alpha\_0 | 80.00 ± 1.50 | 80.00 ± 1.50 | 2 |",
        "| mdat | - | 70.00 | 2 |",
    ]
    typeset.main([*folders, "--format", "latex"])
    lines = capsys.readouterr().out.splitlines()
    assert lines[0] == r"\begin{tabular}{lrrr}" and lines[2] == r" & R\&D|x & average & seeds \\"
    assert lines[4] == r"alpha\_0 & 80.00 $\pm$ 1.50 & 80.00 $\pm$ 1.50 & 2 \\"
    assert "no test scores" in refusal(typeset.main, folder("other"))
