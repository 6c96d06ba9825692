"""predict.py: what it writes, in which formats, and when."""

import csv
import datetime
import decimal
import errno
import gzip
import io
import json
import os
import subprocess
import sys
from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import openpyxl
import pytest

import predict
import train
from mdat.errors import one_line_errors
from mdat.saved_model import load_model
from mdat.storage import atomic_write
from mdat.table.columns import Layout
from mdat.table.opened import open_table

MODEL = Path(__file__).parents[1] / "model-v1"
# By test_own_data.py's figures, the model's confidences are 0.9993, 0.9805 and 0.7332.
TABLE = """text,label,domain
it runs fast,positive,phones
The CAR is awful!,positive,cars
,negative,cars
"""


@pytest.fixture
def label(tmp_path, capsys):
    def label(content, *flags, model=MODEL):
        if isinstance(content, str):
            (tmp_path / "in.csv").write_text(content, encoding="utf-8")
        file = content if isinstance(content, Path) else tmp_path / "in.csv"
        predict.main([str(model), str(file), *map(str, flags)])
        out, err = capsys.readouterr()
        return list(csv.DictReader(io.StringIO(out, newline=""))), out + err

    return label


def test_an_unsure_prediction_is_left_empty_and_unscored(label):
    rows, said = label(TABLE, "--min-confidence", 0.9)
    assert [row["prediction"] for row in rows] == ["positive", "negative", ""]
    assert float(rows[2]["confidence"]) == pytest.approx(0.7332, abs=1e-4)
    assert "accuracy 50.00% on 2 labelled rows; 1 more got no prediction" in said
    assert "3 left empty" in label(TABLE, "--min-confidence", 1)[1]


def test_top_lists_the_likeliest_classes_in_order(label):
    rows, _ = label(TABLE, "--top", 5, "--min-confidence", 0.9, "--probabilities")
    assert [(row["top_1"], row["top_2"]) for row in rows[::2]] == [
        ("positive", "negative"),
        ("negative", "positive"),
    ]
    assert rows[2]["top_2_confidence"] == rows[2]["probability_positive"]
    assert "top_3" not in rows[0] and "top_2" not in label(TABLE, "--top", 1)[0][0]


def test_a_text_that_is_too_long_is_labelled_by_its_start(label, monkeypatch):
    monkeypatch.setattr("mdat.table.opened.MAX_CHARACTERS", 17)
    text = "the car is awful " + "great " * 50
    rows, said = label(f"text,domain\ngreat,cars\n{text},cars\n")
    assert (rows[1]["text"], rows[1]["prediction"]) == (text, "negative")
    assert "1 kept too long, and labelled by the first 17 characters (first at line 3)" in said


def test_a_row_with_several_labels_is_labelled_but_not_scored(label):
    said = label('{"text": "great", "label": ["a", "b"]}\n{"text": "great", "label": ["x"]}')[1]
    assert said.count('"prediction"') == 2
    assert "multi-label is not supported" in said and "on 1 labelled rows" in said


@pytest.mark.parametrize("ending", ["csv", "tsv", "jsonl", "csv.gz", "tsv.xz", "xlsx", "parquet"])
def test_our_own_output_scores_the_same(label, tmp_path, monkeypatch, ending):
    if ending == "parquet":
        pytest.importorskip("pyarrow")
    model = load_model(MODEL)
    model.labels, model.domains = ["-ve", "+ve"], ["@phones", "batteries", "cars"]
    monkeypatch.setattr(predict, "load", lambda _: model)
    table = "text,label,domain\n=it runs fast,+ve,@phones\n- awful,-ve,cars\n-1,other,cars\n"
    first, out = label(table)[0], tmp_path / f"out.{ending}"
    assert "accuracy 66.67%" in label(table, "--out", out)[1]
    assert "accuracy 66.67%" in label(out, "--out", tmp_path / "again.csv")[1]
    with (tmp_path / "again.csv").open(newline="") as file:
        again = list(csv.DictReader(file))
    assert [{name: row[name] for name in first[0]} for row in again] == first
    assert (first[0]["text"], first[0]["prediction"]) == ("'=it runs fast", "'+ve")
    assert ending != "csv.gz" or gzip.decompress(out.read_bytes()).startswith(b"text,")


def test_in_a_workbook_text_stays_text(label, tmp_path):
    texts = ["=1+1", "#N/A", "bell \a and _x0007_", "a" * 40_000]
    rows = "\n".join(json.dumps({"text": text, "id": 10**17 + 1}) for text in texts)
    assert "32,767 characters: 1" in label(rows, "--out", tmp_path / "out.xlsx")[1]
    cells = list(openpyxl.load_workbook(tmp_path / "out.xlsx").active)[1:]
    assert {tuple(cell.data_type for cell in row) for row in cells} == {("s", "s", "s", "n")}
    with open_table(tmp_path / "out.xlsx", Layout()) as table:
        assert [row.text for row in table] == [*texts[:3], "a" * 32_767]


def test_parquet_columns_keep_their_types(label, tmp_path):
    arrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    given = arrow.table(
        {
            "text": ["great", None],
            "label": arrow.array(["positive", None]).dictionary_encode(),
            "id": arrow.array([1, None], "int16"),
            "day": [datetime.date(2020, 1, 2), None],
            "time": arrow.array([1, None], arrow.timestamp("ns", "UTC")),
            "wait": arrow.array([1, None], arrow.duration("ns")),
            "price": [decimal.Decimal("1.50"), None],
            "tags": [["a"], []],
        }
    )
    parquet.write_table(given, tmp_path / "in.parquet")
    given = parquet.read_table(tmp_path / "in.parquet")
    label(tmp_path / "in.parquet", "--out", tmp_path / "out.parquet")
    written = parquet.read_table(tmp_path / "out.parquet")
    assert written.select(given.column_names).equals(given)
    assert written.schema.field("confidence").type == "double"
    row = label(tmp_path / "in.parquet")[0][0]
    assert (row["day"], row["price"], row["tags"]) == ("2020-01-02", "1.50", '["a"]')

    mixed = '{"text": "a", "n": 1, "m": 1}\n{"text": "b", "n": 1.5, "m": "x"}'
    label(mixed, "--out", tmp_path / "out.parquet")
    written = parquet.read_table(tmp_path / "out.parquet").to_pydict()
    assert (written["n"], written["m"]) == ([1, 1.5], ["1", "x"])


@pytest.mark.slow
def test_each_line_of_standard_input_is_answered_before_the_next_is_sent():
    command = [sys.executable, predict.__file__, MODEL, "--as-domain", "cars"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    environment = os.environ | {"PYTHONUNBUFFERED": ""}
    with ThreadPoolExecutor() as pool, subprocess.Popen(command, env=environment, **pipes) as child:
        answers = []
        for sent in (b"", b"awful\n", b"the car is great\r\n"):
            child.stdin.write(sent)
            answers.append(pool.submit(child.stdout.readline).result(120).split(b",")[1])
    assert answers == [b"prediction", b"negative", b"positive"] and child.returncode == 0


@pytest.mark.parametrize(
    "pieces", [["id,body\n1,great\n", '2,"so\n', 'awful"\n'], ['{"body": "great"}\n', "\n"]]
)
def test_a_table_on_standard_input_is_answered_as_it_arrives(monkeypatch, capsys, pieces):
    answered, left = [], iter(pieces)

    class Pipe(io.BytesIO):
        def read1(self, _):
            answered.append(capsys.readouterr().out.count("great"))
            return next(left, "").encode()

    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(Pipe()))
    predict.main([str(MODEL), "--text", "body"])
    assert answered[:3] == [0, 1, 0]


def test_label_table_still_takes_the_released_flags(tmp_path):
    (tmp_path / "in.csv").write_text(TABLE)
    args = Namespace(file=None, out=tmp_path / "out.csv", as_domain=None, probabilities=False)
    with open_table(tmp_path / "in.csv", Layout()) as table:
        counts = predict.label_table(load_model(MODEL), table, args)
    assert +counts == {"rows": 3, "empty": 1, "labelled": 3, "right": 2}


def test_two_writers_of_one_file_do_not_mix_and_a_killed_ones_file_goes(tmp_path):
    path = tmp_path / "out.csv"
    (tmp_path / "out.csv.0123abcd.partial").write_text("abandoned")
    with atomic_write(path) as first:
        first.write(b"first ")
        first.flush()
        with atomic_write(path) as second:
            second.write(b"second")
        assert path.read_bytes() == b"second"
        first.write(b"whole")
    assert path.read_bytes() == b"first whole" and list(tmp_path.iterdir()) == [path]


def test_a_full_disk_is_named_even_inside_a_librarys_error(tmp_path, refusal):
    @one_line_errors()
    def main(_):
        with atomic_write(tmp_path / "weights"):
            try:
                raise OSError(errno.ENOSPC, "No space left on device")
            finally:
                raise RuntimeError("unexpected pos")  # as torch.save does

    assert f"the disk is full at {tmp_path / 'weights'}" in refusal(main)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.slow
def test_a_full_disk_under_standard_output_is_one_line():
    command = [sys.executable, predict.__file__, MODEL, "--as-domain", "cars"]
    with open("/dev/full", "w") as full:
        done = subprocess.run(command, input=b"a\n", stdout=full, stderr=subprocess.PIPE)
    assert done.returncode == 2
    assert done.stderr.startswith(b"error: the disk is full") and done.stderr.count(b"\n") == 1


def test_joined_columns_are_remembered_and_labelled_without_torch(tmp_path):
    rows = (f"{('poor', 'fine')[n % 2]} thing,order {n // 2},{n % 2}" for n in range(60))
    (tmp_path / "t.csv").write_text("\n".join(["title,text,label", *rows]))
    table, model, out = (str(tmp_path / name) for name in ("t.csv", "model", "out.csv"))
    train.main(["--text", "title", "text", table, "--out", model])
    code = "import sys, predict; predict.main(); assert not {'torch', 'sklearn'} & {*sys.modules}"
    command = [sys.executable, "-c", code, model, table, "--out", out]
    printed = subprocess.check_output(command, cwd=MODEL.parents[1], text=True)
    assert printed == "accuracy 100.00% on 60 labelled rows\n"
