"""predict.py: what it writes, in which formats, and when."""

import csv
import datetime
import decimal
import gzip
import io
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mdat import predict, train
from mdat.saved_model import load_model
from mdat.table.cells import Labels, is_formula, unguarded
from mdat.table.columns import Layout
from mdat.table.output import write_rows
from mdat.table.rows import TableFile

MODEL = Path(__file__).parents[1] / "model-v1"
# The model's confidences are 0.9993 and 0.9805.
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


def test_a_row_that_is_unsure_or_has_no_text_is_left_empty_and_unscored(label):
    rows, said = label(TABLE, "--min-confidence", 0.99)
    assert [row["prediction"] for row in rows] == ["positive", "", ""]
    assert float(rows[1]["confidence"]) == pytest.approx(0.9805, abs=1e-4)
    assert rows[2]["confidence"] == "" and "1 with no text, and so no prediction" in said
    assert "accuracy 100.00% on 1 labelled rows; 2 more got no prediction" in said
    assert "1 left empty" in said


def test_top_lists_the_likeliest_classes_in_order(label):
    rows, _ = label(TABLE, "--top", 5, "--min-confidence", 0.99, "--probabilities")
    tops = [(row["top_1"], row["top_2"]) for row in rows]
    assert tops == [("positive", "negative"), ("negative", "positive"), ("", "")]
    assert rows[1]["top_2_confidence"] == rows[1]["probability_positive"]
    assert "top_3" not in rows[0] and "top_2" not in label(TABLE, "--top", 1)[0][0]


def test_a_files_name_counts_only_if_it_is_a_trained_domains(label, save):
    def confidence(name, *flags):
        return label(save("text\nit runs fast\n", name), *flags)[0][0]["confidence"]

    assert confidence("new.csv") == confidence("phones.csv", "--no-domain")
    assert confidence("Phones.csv") == confidence("new.csv", "--as-domain", "phones")
    assert confidence("new.csv") != confidence("phones.csv")


def test_a_near_miss_of_a_domain_stops_unless_it_is_meant(label, save, refusal):
    said = refusal(predict.main, MODEL, save(TABLE), "--as-domain", "phone")
    assert "--as-domain phones" in said and "--as-is domains" in said
    assert "never saw" in label(TABLE, "--as-domain", "phone", "--as-is", "domains")[1]


@pytest.mark.parametrize("ending", ["csv", "jsonl", "xlsx"])
def test_only_our_own_output_is_replaced_unasked(label, save, refusal, tmp_path, ending):
    write_rows(out := tmp_path / f"out.{ending}", ["text", "label"], [{"text": "a", "label": 1}])
    out.chmod(0o600)
    before = out.read_bytes()
    assert "--overwrite" in refusal(predict.main, MODEL, save(TABLE), "--out", out)
    assert out.read_bytes() == before
    label(TABLE, "--out", out, "--overwrite")
    label("text\nagain\n", "--out", out)
    assert [row.text for row in TableFile(out, Layout())] == ["again"]
    assert sys.platform == "win32" or out.stat().st_mode & 0o777 == 0o600


@given(st.lists(st.text("a ,\t\"\r\n'=-1"), min_size=1), st.sampled_from(["csv", "tsv"]))
def test_what_is_written_is_csv_with_no_formula(tmp_path_factory, texts, ending):
    out = tmp_path_factory.mktemp("out") / f"t.{ending}"
    write_rows(out, ["text", "n"], [{"text": text, "n": -0.5} for text in texts])
    with out.open(newline="") as file:
        _, *rows = csv.reader(file, delimiter={"csv": ",", "tsv": "\t"}[ending], strict=True)
    assert all(n == "-0.5" and not is_formula(cell) for cell, n in rows)
    assert [unguarded(cell) for cell, _ in rows] == [*map(unguarded, texts)]


def test_a_json_row_gets_no_key_that_it_lacked(label):
    said = label('{"text": "a", "id": 1}\n{"text": "b"}\n')[1]
    assert '{"text": "b", "prediction"' in said


def test_a_guard_is_counted_and_comes_off_whatever_the_file_went_through(label, save):
    rows, said = label("text\n@shop hello\n=1+1\n-1\n")
    assert [row["text"] for row in rows] == ["'@shop hello", "'=1+1", "-1"]
    assert "does not run them: 2; .jsonl and .parquet" in said
    for content in ("text\n'@shop hello\n", json.dumps({"text": "'@shop hello"})):
        assert [row.text for row in TableFile(save(content), Layout())] == ["@shop hello"]


@pytest.mark.parametrize("ending", ["csv", "jsonl", "xlsx", "parquet"])
def test_written_lists_of_labels_are_read_again(tmp_path, ending):
    if ending == "parquet":
        pytest.importorskip("pyarrow")
    lists = [["a", "b c"], ["-ve"], [], None, ["x|y"]]
    rows = [{"text": "t", "label": each if each is None else Labels(each)} for each in lists]
    write_rows(out := tmp_path / f"t.{ending}", ["text", "label"], rows)
    again = list(TableFile(out, Layout(trained={"multi_label": "|"})))
    assert [row.label for row in again] == lists
    assert again[0].cells["label"] == ("a|b c" if ending in ("csv", "xlsx") else ["a", "b c"])


@pytest.mark.parametrize("terminal, shown", [(True, r"a\x1b[2J"), (False, "a\x1b[2J")])
def test_rows_change_only_on_a_terminal(capsys, monkeypatch, terminal, shown):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: terminal)
    write_rows(None, ["text", "x"], [{"text": "a\x1b[2J", "x": float("nan")}])
    assert capsys.readouterr().out == f"text,x\r\n{shown},\r\n"


def test_a_text_that_is_too_long_is_labelled_by_its_start(label, monkeypatch):
    monkeypatch.setattr("mdat.table.labelling.MAX_CHARACTERS", 17)
    text = "the car is awful " + "great " * 50
    rows, said = label(f"text,domain\ngreat,cars\n{text},cars\n")
    assert (rows[1]["text"], rows[1]["prediction"]) == (text, "negative")
    assert "1 labelled by their first 17 characters (first at line 3)" in said


def test_a_row_with_several_labels_is_labelled_but_not_scored(label):
    said = label('{"text": "great", "label": ["a", "b"]}\n{"text": "great", "label": ["x"]}')[1]
    assert said.count('"prediction"') == 2
    assert "1 more have several labels" in said and "on 1 labelled rows" in said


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
    again = TableFile(tmp_path / "out.xlsx", Layout())
    assert [row.text for row in again] == [*texts[:3], "a" * 32_767]


def test_parquet_columns_keep_their_types(label, tmp_path):
    arrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    sent = arrow.table(
        {
            "text": ["great", None],
            "label": arrow.array(["positive", None]).dictionary_encode(),
            "id": arrow.array([1, None], "int16"),
            "day": [datetime.date(2020, 1, 2), None],
            "time": arrow.array([1, None], arrow.timestamp("ns", "UTC")),
            "wait": arrow.array([1, None], arrow.duration("ns")),
            "price": [decimal.Decimal("1.50"), None],
            "tags": [["a"], []],
            "size": arrow.DictionaryArray.from_arrays([2, 0], ["S", "M", "L"], ordered=True),
        }
    )
    parquet.write_table(sent, tmp_path / "in.parquet")
    sent = parquet.read_table(tmp_path / "in.parquet")
    label(tmp_path / "in.parquet", "--out", tmp_path / "out.parquet")
    written = parquet.read_table(tmp_path / "out.parquet")
    assert written.select(sent.column_names).equals(sent)
    assert written.schema.field("confidence").type == "double"
    row = label(tmp_path / "in.parquet")[0][0]
    assert (row["day"], row["price"], row["tags"]) == ("2020-01-02", "1.50", '["a"]')

    mixed = '{"text": "a", "n": 1, "m": 1, "o": {}}\n{"text": "b", "n": 1.5, "m": "x", "o": [NaN]}'
    label(mixed, "--out", tmp_path / "out.parquet")
    written = parquet.read_table(tmp_path / "out.parquet").to_pydict()
    assert (written["n"], written["m"], written["o"]) == ([1, 1.5], ["1", "x"], ["{}", "[NaN]"])
    assert '"o": [null]' in label(mixed)[1]


@pytest.mark.slow
def test_each_line_of_standard_input_is_answered_before_the_next_is_sent():
    command = [sys.executable, predict.__file__, MODEL, "--as-domain", "cars"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    environment = os.environ | {"PYTHONUNBUFFERED": ""}
    with ThreadPoolExecutor() as pool, subprocess.Popen(command, env=environment, **pipes) as child:
        answers = []
        for sent in (b"awful\n", b"", b"the car is great\r\n"):
            child.stdin.write(sent)
            answers.append(pool.submit(child.stdout.readline).result(120).split(b",")[1])
    assert answers == [b"prediction", b"negative", b"positive"] and child.returncode == 0


@pytest.mark.parametrize(
    "sent, texts",
    [
        (TABLE, ["it runs fast", "The CAR is awful!", ""]),
        ("text\nfine, thanks\n", ["fine, thanks"]),
        ("Feedback\nfine, thanks\n", ["Feedback", "fine, thanks"]),
        ("good,cheap\n", ["good,cheap"]),
        ("__label__positive great\n", ["great"]),
        ("", []),
    ],
)
def test_standard_input_is_a_table_if_it_has_a_header(monkeypatch, capsys, sent, texts):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(sent.encode())))
    predict.main([str(MODEL)])
    assert [row["text"] for row in csv.DictReader(io.StringIO(capsys.readouterr().out))] == texts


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


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.slow
def test_a_full_disk_under_standard_output_is_one_line():
    command = [sys.executable, predict.__file__, MODEL, "--as-domain", "cars"]
    with open("/dev/full", "w") as full:
        done = subprocess.run(command, input=b"a\n", stdout=full, stderr=subprocess.PIPE)
    assert done.returncode == 2
    assert done.stderr.startswith(b"error: the disk is full") and done.stderr.count(b"\n") == 1


@pytest.fixture
def trained(save, tickets, tmp_path, capsys):
    def trained(label=lambda n, label: label):
        rows = [(text, label(n, name)) for n, (text, name) in enumerate(tickets(90))]
        path, out = save([("text", "label"), *rows]), tmp_path / "model"
        train.main([str(path), "--no-baselines", "--no-report", "--out", str(out)])
        capsys.readouterr()
        return path, out

    return trained


@pytest.mark.slow
def test_a_new_model_reads_html_as_its_text_and_needs_no_torch(trained, label, tmp_path):
    table, model = trained()
    rows = label("text\nlate parcel\n<p class='invoice refund'>late parcel</p>\n", model=model)[0]
    assert rows[0]["confidence"] == rows[1]["confidence"] and rows[1]["text"].startswith("<p")
    slow = "{'torch', 'sklearn', 'scipy', 'chardet', 'openpyxl', 'pyarrow'}"
    code = f"import sys, mdat.predict as p; p.main(); assert not {slow} & {{*sys.modules}}"
    command = [sys.executable, "-c", code, model, table, "--out", tmp_path / "out.csv"]
    printed = subprocess.check_output(command, cwd=MODEL.parents[1], text=True)
    assert printed == "accuracy 100.00% on 90 labelled rows\n"
