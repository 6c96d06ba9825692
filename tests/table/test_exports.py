"""What spreadsheets, surveys and annotation tools export, and the labels that they mean."""

import csv
import io
import json
import re
import zipfile

import openpyxl
import pytest

from mdat.cli.table_flags import TableParser, add_table_flags, layout_from
from mdat.errors import UserError
from mdat.table import checks
from mdat.table.columns import Layout
from mdat.table.examples import read_examples
from mdat.table.opened import open_table


@pytest.fixture
def save(tmp_path):
    def save(content, name="t.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


def read(path, *columns, **layout):
    with open_table(path, Layout(*columns, **layout)) as table:
        return list(table), "\n".join(table.notes())


def labels_of(path, *columns, **layout):
    return [row.label for row in read(path, *columns, **layout)[0]]


def labelled(labels):
    file = io.StringIO()
    csv.writer(file).writerows([("text", "label"), *(("some words", name) for name in labels)])
    return file.getvalue()


def lines_of(rows):
    return "\n".join(map(json.dumps, rows))


def workbook(path, rows, merges=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for merge in merges:
        book.active.merge_cells(merge)
    book.save(path)
    return path


@pytest.mark.parametrize(
    ("encoding", "first", "last"),
    [
        ("iso8859-2", "Świetna jakość, polecam każdemu, działa bez zarzutu", "Pękła"),
        ("iso8859-5", "Чайник закипает быстро и почти не шумит", "Крышка"),
        ("iso8859-6", "المنتج جيد جدا والتوصيل كان سريعا", "شكرا"),
        ("iso8859-7", "Άριστη ποιότητα και πολύ γρήγορη παράδοση", "Άψογο"),
        ("cp1252", "L'eau est chaude très vite, j'en suis ravi", "5 € de trop"),
        ("cp1254", "Ürün çok güzel, teşekkür ederim, kargo gecikmiş değil", "5 €"),
        ("cp949", "물이 빨리 끓고 아주 조용합니다", "똠양꿍"),
    ],
)
def test_a_large_file_in_a_legacy_encoding_is_read_to_its_end(save, encoding, first, last):
    texts = [first] * 8000 + [last]
    assert [r.text for r in read(save("\n".join(["text", *texts]).encode(encoding)))[0]] == texts


def test_each_row_of_a_merged_cell_has_its_value(tmp_path):
    rows = [["Reviews"], ["text", "label", "shop", "domain"], ["a", 0, "cars"], ["b"], ["c", 1]]
    rows += [["March"], ["d", None, None, "pens"]]
    path = workbook(tmp_path / "t.xlsx", rows, ["A1:D1", "B3:B4", "C3:D5", "A6:D6"])
    assert [row[2:] for row in read(path)[0]] == [
        ("a", 0, "cars"),
        ("b", 0, "cars"),
        ("c", 1, "cars"),
        ("March", None, None),
        ("d", None, "pens"),
    ]


def test_errors_and_unsaved_formulas_are_empty_and_counted(tmp_path):
    rows = [["text", "label"], ["a", "#REF!"], ["#NAME?", "x"], ["c", "=B3"], ["d", "=B3"]]
    path = workbook(tmp_path / "t.xlsx", [*rows, ["e", "=B3"]])
    with zipfile.ZipFile(path) as book, zipfile.ZipFile(tmp_path / "saved.xlsx", "w") as saved:
        for name in book.namelist():
            xml = book.read(name).decode()
            for cell, value in (("B5", "x"), ("B6", "")):  # as a spreadsheet saves them
                done = f'<c r="{cell}" t="str"><f>B3</f><v>{value}</v></c>'
                xml = re.sub(f'<c r="{cell}">.*?</c>', done, xml)
            saved.writestr(name, xml)
    rows, said = read(tmp_path / "saved.xlsx")
    assert [row[2:4] for row in rows] == [
        ("a", None),
        ("", "x"),
        ("c", None),
        ("d", "x"),
        ("e", None),
    ]
    assert "2 with an error such as #REF! (first at line 2)" in said
    assert "1 with a formula but no saved value (first at line 4)" in said
    with pytest.raises(UserError, match=r"no labels.*3 with a formula but no saved value"):
        read_examples([path], Layout())


def test_an_error_in_a_sheet_saved_as_csv_is_no_label(save):
    rows, said = read(save(labelled(["#DIV/0!", "#N/A", "#fail", "#1"])))
    assert [row.label for row in rows] == [None, None, "#fail", "#1"] and "2 kept as unl" in said


@pytest.mark.parametrize(
    ("labels", "warning"),
    [
        (
            ["Which?", '{"Id":"Q2"}', *"ab" * 9],
            r"'Which\?' \(line 2\), .* \(line 3\)\. All .* header",
        ),
        ([*"ab" * 9, "Total", "Total"], r"'Total' \(line 20, line 21\)\. If they are slips"),
        (["Which?", *"ab" * 9, "c"], "1 of these rows sit right under the header"),
        ([*"ab" * 3, "c"], None),
        ([*"ccc", *"ab" * 9], None),
    ],
)
def test_a_stray_class_is_named_with_its_lines(save, labels, warning):
    said = read_examples([save(labelled(labels))], Layout()).describe()
    assert re.search(warning, said) if warning else "Warning" not in said


def test_a_second_header_in_each_of_several_files_is_stray(save):
    paths = [save(labelled(["Which?", *"ab" * 4]), f"{name}.csv") for name in "xyz"]
    assert f"{paths[2]}, line 2). All of these" in read_examples(paths, Layout()).describe()


def test_names_that_differ_only_in_punctuation_get_a_warning(save):
    path = save("text,label,domain\nx,a,food\nx,'a',food.\nx,a+,food\n")
    said = read_examples([path], Layout()).describe()
    assert "labels differ only in punctuation: 'a' and \"'a'\"." in said
    assert "domains differ only in punctuation: 'food' and 'food.'." in said


def test_the_stray_class_check_takes_plain_labels():
    assert "'7' (row 19)" in checks.stray_classes([*[0, 1] * 9, None, 7])


@pytest.mark.parametrize(
    "joined",
    [
        *(f"billing{joint}on time" for joint in ("#", " / ", " & ", "::", "~", "\n", "\t|")),
        "{billing,on time}",
        '{"choices": ["billing", "on time"]}',
        "c++#billing",
    ],
)
def test_two_labels_are_refused_whatever_joins_them(save, joined):
    path = save(labelled(["billing", "on time", "c++", joined]))
    with pytest.raises(UserError, match=r"line 5.*multi-label"):
        read_examples([path], Layout())
    assert checks.combination(["billing", "on time", "c++", joined]) == 3


@pytest.mark.parametrize("joined", ["north east", "north+east", "north_east", "north and east"])
def test_what_may_be_one_name_is_a_class_with_a_note(save, joined):
    said = read_examples([save(labelled(["north", "east", joined]))], Layout()).describe()
    assert "multi-label is not supported" in said and f"its own: {joined!r}" in said


@pytest.mark.parametrize(
    "labels",
    ["1 2 1.2 1-2 1/2 1:2", "2 4 4,2 2,4", "+ - +/-", "c c# c++", "a b ab", "FOOD#PRICE BAR#PRICE"],
)
def test_a_label_that_only_resembles_two_is_one(labels):
    assert checks.combination(labels.split()) is checks.joined_labels(labels.split()) is None


def test_a_wrapped_label_is_unwrapped(save):
    cells = [{"a": 1.0, "b": 0.0}, {"a": False, "b": True}, {"a": 0}, {"choices": ["a"]}, {}]
    expected = ["a", "b", None, "a", None]
    assert labels_of(save(lines_of({"text": "t", "label": cell} for cell in cells))) == expected
    for write in (json.dumps, repr):
        assert labels_of(save(labelled(map(write, cells)))) == expected
    with pytest.raises(UserError, match="multi-label"):
        read(save(labelled([{"a": True, "b": True}])))
    with pytest.raises(UserError, match=r"mark one with 1.*'label\.a'"):
        read(save(lines_of([{"text": "t", "label": {"a": 0.7, "b": 0.3}}])))


def test_a_nested_field_has_a_dotted_name_and_may_come_late(save):
    def task(*choices):
        return {"data": {"text": "t"}, "votes": [{"value": {"choices": [c]}} for c in choices]}

    path = save(json.dumps([task("a"), task("b", "b"), task()]))
    with pytest.raises(UserError, match=r"'data\.text', 'votes\.value\.choices'; give --l"):
        read_examples([path], Layout())
    found = read_examples([path], Layout({"label": "votes.value.choices"}))
    assert (found.texts, found.labels) == (["t"] * 3, [0, 1, -100])
    late = save(lines_of([task()] * 300 + [task("b")]))
    rows, _ = read(late, trained=found.columns)
    assert (rows[-1].label, rows[-1].cells) == ("b", task("b"))


def test_a_rejected_label_is_none_and_is_counted(save):
    answers = ["accept", "reject", "ignore"]
    path = save(lines_of({"text": "t", "label": "a", "answer": answer} for answer in answers))
    assert labels_of(path) == ["a", None, None] and "2 kept as unlabelled" in read(path)[1]
    assert labels_of(path, {"label": "answer"}) == answers
    other = save("text,label,check\nx,a,Approved\ny,b,Rejected\n")
    assert "'check' rejects some rows" in read_examples([other], Layout()).describe()


@pytest.mark.parametrize(
    ("domains", "warned"),
    [("train test", 1), ("imdb_Train imdb_dev cars", 1), ("train bus", 0), ("contest test", 0)],
)
def test_splits_are_no_domains(save, domains, warned):
    rows = "".join(f"x,{label},{domain}\n" for domain in domains.split() for label in "ab")
    said = read_examples([save("text,label,dataset\n" + rows)], Layout()).describe()
    assert ("for --test" in said) == warned


@pytest.mark.parametrize(
    ("labels", "warned"), [("0 .5 1.2 2 4.6", 1), ("2 2,2 4 4,2 2,4", 1), ("1.0 2.0 3 4 5", 0)]
)
def test_scores_are_no_classes(save, labels, warned):
    said = read_examples([save(labelled(labels.split() * 2))], Layout()).describe()
    assert ("look like scores" in said) == warned
    with pytest.raises(UserError, match="look like scores"):
        read_examples([save(labelled(n / 7 for n in range(20)))], Layout())


def flags(words):
    parser = TableParser("")
    add_table_flags(parser)
    return layout_from(parser.parse_intermixed_args(words))


def test_several_marks_of_no_label_are_noted_taken_and_remembered(save):
    path = save(labelled(["a", "b", "Not labeled", "-"]))
    said = read_examples([path], Layout()).describe()
    assert "pass --unlabelled='Not labeled' --unlabelled=-." in said
    found = read_examples([path], flags(["--unlabelled=-", "--unlabelled", "NA", "not labeled"]))
    assert found.labels == [0, 1, -100, -100]
    assert labels_of(path, trained=found.columns) == ["a", "b", None, None]
    assert checks.unlabelled_mark(["+", "-", "0"]) is None


@pytest.mark.parametrize("name", [" Tweet Text", "rawText", "text_clean"])
def test_the_one_column_whose_name_holds_text_is_the_text(save, name):
    assert read(save(f"id,context,{name}\n1,no,yes\n"))[0][0].text == "yes"
    with pytest.raises(UserError, match="could be"):
        read(save(f"old_text,{name}\nno,yes\n"))
    assert read(save(f"{name}\nfine\n", "t.txt"))[0][0].text == name


def test_a_folder_for_each_class_is_read(save, tmp_path):
    save("one\ntwo\n", "mail/spam/1.txt")
    save("Le couvercle a cédé après une journée".encode("cp1252"), "mail/ham/2")
    save(b"\0\0\0", "mail/ham/.DS_Store")
    save("About", "mail/README")
    found = read_examples([tmp_path / "mail"], Layout())
    assert found.texts == ["Le couvercle a cédé après une journée", "one\ntwo"]
    assert (found.label_names.usual(), found.domain_names.usual()) == (["ham", "spam"], ["mail"])
    assert found.files[1] == str(tmp_path / "mail/spam/1.txt")
    assert "folder: README" in found.describe() and "is a guess" in found.describe()
    save("text\na\n", "mail/spam/t.csv")
    for folder in ("mail", "mail/spam"):
        with pytest.raises(UserError, match="name its files"):
            read(tmp_path / folder)


def test_a_file_may_be_named_after_its_label(save):
    paths = [save("good, cheap\nfine\n", "cars/pos.txt"), save("bad, slow\nno\n", "cars/r.neg")]
    paths += [save("text,category\nneat,pens\n", "pos.csv")]
    found = read_examples(paths, flags(["--label-from-name"]))
    assert found.texts == ["good, cheap", "fine", "bad, slow", "no", "neat"]
    assert (found.labels, found.label_names.usual()) == ([0, 0, 1, 1, 0], ["pos", "r.neg"])
    assert found.domain_names.usual() == ["cars", "pens"]
    with pytest.raises(UserError, match="pass --label-from-name"):
        read_examples(paths[:1], Layout())


def test_single_quotes_are_named_and_then_read(save):
    path = save("label;text\n'a';'it''s late; thanks'\nb;'it\\'s \"ok\"'\na;'tis so\n")
    with pytest.raises(UserError, match=r"line 2.*pass --single-quotes"):
        read(path)
    rows = read(path, single_quotes=flags(["--single-quotes"]).single_quotes)[0]
    assert [row.text for row in rows] == ["it's late; thanks", 'it\'s "ok"', "'tis so"]


@pytest.mark.parametrize(
    "content",
    ['text,label\n"\nlate",a\n', 'label,text\na,"late\n"\n', 'label,text\na,"Hi\nlate, again"\n'],
)
def test_a_text_with_a_line_break_is_not_taken_for_stray_quotes(save, content):
    said = read(save(content))[1]
    assert "line breaks inside quotes" in said and "--no-quotes" not in said


@pytest.mark.parametrize(("end", "line"), [("\n", 3), ("\r\n", 3), ("\r", 5)])
def test_a_bare_carriage_return_ends_a_line_only_where_rows_end_so(save, end, line):
    rows = read(save(end.join(["text,label", '"a\r\rb",1', "c,0", ""])))[0]
    assert [row[::2] for row in rows] == [(2, "a\r\rb", None), (line, "c", None)]
