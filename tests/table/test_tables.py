"""Reading users' files."""

import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mdat.errors import UserError
from mdat.table.columns import Layout
from mdat.table.examples import canonical, read_examples
from mdat.table.opened import open_table

ROWS = [
    ("It’s a “café” – très bon, vraiment délicieux; €5", "pos", "food"),  # noqa: RUF001
    ('She said "no"\nand left, déjà vu', "neg", "food"),
    ("NA", "None", "film"),
    ("no label here", None, "film"),
]
NUMBERED = Layout({"text": "1", "label": "2"}, no_header=True)


def written(rows=ROWS, header=("text", "label", "domain"), **dialect):
    file = io.StringIO()
    csv.writer(file, **{"lineterminator": "\n"} | dialect).writerows([header, *rows])
    return file.getvalue()


@pytest.fixture
def read(tmp_path):
    def read(content, layout=None, name="table.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        with open_table(tmp_path / name, layout or Layout()) as table:
            return [(row.text.replace("\r\n", "\n"), row.label, row.domain) for row in table]

    return read


SAVED = {
    "clean": written(),
    "tabs": written(delimiter="\t"),
    "semicolons": written(delimiter=";"),
    "sep hint": "sep=;\n" + written(delimiter=";"),
    "all quoted": written(quoting=csv.QUOTE_ALL),
    "crlf": written().replace("\n", "\r\n"),
    "cr": written(lineterminator="\r"),
    "bom": written().encode("utf-8-sig"),
    "windows": written().encode("cp1252"),
    "unicode text": written(delimiter="\t").encode("utf-16"),
    "blank rows": "\n,,\n" + written() + ",,\n\n",
    "title": "Reviews\nExported by: someone, today\n\n" + written(),
    "padded title": "Reviews;;\n;;\n" + written(delimiter=";"),
    "other names": written(header=(" Review Text", "SENTIMENT", "Category")),
    "two exports joined": written(ROWS[:2]) + written(ROWS[2:]),
    "trailing delimiter": written([(*row, "") for row in ROWS]),
    "json lines": "\n".join(
        json.dumps(dict(zip(["Text", "Label", "Domain"], row, strict=True))) for row in ROWS
    ),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_reads_the_same_however_it_was_saved(read, form):
    assert read(SAVED[form]) == ROWS


texts = st.text(st.sampled_from(list('ab ,;|"\n\x85\u2028好😀')), min_size=1).filter(str.strip)


@given(st.lists(texts, min_size=1, max_size=8), st.sampled_from(",;\t"), st.booleans())
def test_whatever_a_csv_writer_writes_is_read_back(tmp_path_factory, texts, delimiter, last):
    order = slice(None, None, -1 if last else 1)
    rows = [(text, "x")[order] for text in texts]
    path = tmp_path_factory.mktemp("table") / "t.txt"
    path.write_bytes(written(rows, ("text", "label")[order], delimiter=delimiter).encode())
    with open_table(path, Layout(encoding="utf-8")) as table:
        assert [row.text for row in table] == texts


def test_stray_quotes_in_a_tab_separated_file_swallow_no_row(read):
    texts = ['"Opens here', "plain \x85 text", 'ends at 10"', '"Best" film', 'a "b', '"never ends']
    rows = read("".join(f"{text}\t1\n" for text in texts), NUMBERED)
    assert rows == [(text, "1", None) for text in texts]


def test_rows_without_a_header_may_mostly_lack_their_label(read):
    assert read("good;1\nunsure\nunknown\n", NUMBERED)[:2] == [
        ("good", "1", None),
        ("unsure", None, None),
    ]


def test_a_space_after_the_comma_does_not_break_quoting(read):
    assert read('label, text\npos, "good, cheap"\n') == [("good, cheap", "pos", None)]


def test_a_single_column_keeps_its_commas(read):
    assert [row[0] for row in read('text\ngood, cheap\n"a, b"\n')] == ["good, cheap", "a, b"]


def test_columns_can_be_given_by_name_or_number_under_a_title(read):
    content = "Umfrage 2024\nNr;Meinung;Note\n1;gut, wirklich;ja\n2;schlecht;nein\n3;so;ja\n"
    for columns in ({"text": "meinung", "label": "Note"}, {"text": "2", "label": "3"}):
        assert read(content, Layout(columns))[0] == ("gut, wirklich", "ja", None)


def test_an_accent_far_down_a_file_still_decides_its_encoding(read):
    content = written([("plain words", "a", "d")] * 20_000 + ROWS[:1])
    assert read(content.encode("cp1252"))[-1] == read(content)[-1] == ROWS[0]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [("Это очень хороший телефон", "cp1251"), ("この電話はとても良いと思います", "cp932")],
)
def test_other_excel_encodings_are_detected_or_can_be_named(read, text, encoding):
    content = written([(text, "a", "d")] * 5).encode(encoding)
    assert read(content)[0][0] == read(content, Layout(encoding=encoding))[0][0] == text


def test_category_is_the_label_unless_another_column_is(read):
    assert read("text,category\na,b\n") == [("a", "b", None)]
    assert read("text,category,stars\na,b,5\n") == [("a", "5", "b")]


def test_a_json_label_may_first_appear_late(read):
    content = '{"text": "a"}\n' * 300 + '{"text": "b", "label": 0}\n{"text": "c", "label": NaN}'
    assert read(content)[-2:] == [("b", 0, None), ("c", None, None)]


def test_a_models_domain_column_is_not_taken_for_a_missing_label(read):
    layout = Layout(trained={"text": "text", "label": "verdict", "domain": "category"})
    assert read("text,category,rating\nfine,books,5\n", layout) == [("fine", None, "books")]


@pytest.mark.parametrize(
    ("same", "other"),
    [
        (["Positive", "positive ", "POSITIVE\xa0"], "positives"),
        (["1", "1.0", " 1", 1, 1.0, "+1", "1,0"], "-1"),
        (["1.1"], "1.10"),
        (["1"], "1,000"),
        ([True, "TRUE"], 1),
        (["Ar\u0131za", "ARIZA"], "Araza"),
        (["Şikayet", "ŞİKAYET"], "Sikayet"),
        (["\u2764", "\u2764\ufe0f"], "\u2665"),
    ],
)
def test_spellings_of_one_label(same, other):
    assert len({canonical(value) for value in same}) == 1
    assert canonical(other) != canonical(same[0])


def numbered_rows(count):
    return "text,label,id\n" + "".join(f"row {i},{i % 2},{i}\n" for i in range(count))


@pytest.mark.parametrize(
    ("content", "layout", "message"),
    [
        ("a,b\n1,2\n", Layout(), "line 1: no text column among 'a', 'b'; give --text"),
        ("text,b\nx,2\n", Layout(), "line 1: no label column among 'text', 'b'"),
        (numbered_rows(4), Layout({"domain": "site"}), "no domain column 'site'"),
        (numbered_rows(4), Layout({"label": "0"}), "no label column '0'"),
        ("review,comment,label\na,b,c\n", Layout(), "could be 'review' .1. or 'comment' .2."),
        ("text,text,label\na,b,c\n", Layout(), "could be"),
        ("text,label\na,Yes\nb,yes \n", Layout(), "only one class, 'Yes'"),
        ("text,label\na,1\nb, c,0\n", Layout(), "line 3: 3 fields, not 2; put a text"),
        ("good\t1\nbad\t0\nfine\t1\n", Layout(NUMBERED.columns), "pass --no-header"),
        (numbered_rows(40), Layout({"label": "id"}), "40 different values in 40 rows"),
        (numbered_rows(2000), Layout({"domain": "id"}), "line 1002: over the limit of 1,000"),
        ("text,label\n" + "a" * 1_000_001 + ",1", Layout(), "line 2: longer than the limit"),
        (b"PK\x03\x04....", Layout(), "spreadsheet.*save the sheet as CSV"),
        (b"text,label\na,1\n\xe9,0\n", Layout(encoding="utf-8"), "line 3: not utf-8 text"),
        ('{"text": "a", "label": 1}\n{"text": ', Layout(), "line 2: expected one whole JSON"),
        ('{"text": "a", "label": [1, 2]}', Layout(), "line 1: 'label' must be one.*multi-label"),
        ("text,label\n" + "".join(f"x,{n}\nx,0|{n}\n" for n in range(600)), Layout(), "multi-"),
        ("__label__a x\n__label__a y __label__b\n", Layout(), "line 2.*multi-label"),
        ("text,label\nx,\"['a', 'b']\"\n", Layout(), "line 2.*multi-label"),
        ("text,label\nx,a\ny,b\nz,b|a\n", Layout(), "line 4.*multi-label"),
        ('text,label\nx,3\ny,"3, 10"\nz,10\n', Layout(), "line 3.*multi-label"),
        ("text,label\nx,a;b\ny,b;c\nz,c;a\n", Layout(), "line 2.*multi-label"),
        ("text,label\n".encode("utf-32-be"), Layout(), "try --encoding utf-32-be"),
        ("text,label\n".encode("utf-32"), Layout(encoding="utf-8"), "--encoding"),
        ('[{"text": "a"},\n{"text": "b"}', Layout(), "line 2: the JSON array is cut short"),
        ('[\n{"text": "a"},\n{"text":\n b}]', Layout(), "line 4: expected one whole JSON"),
        ('[{"text": "a"}, 3]', Layout(), "line 1: expected one whole JSON"),
        ("text,label\na,1\n", Layout({"text": "text", "text2": "title"}), "column 'title'"),
        ('text,label\n"a \\"b, c,1\n', Layout(), "line 2: 3 fields.*no backslash"),
        ("\n\n", Layout(), "is empty"),
        ("text,label\n", Layout(), "no row has a text"),
    ],
    ids=lambda value: repr(value)[:20] if isinstance(value, str) else "",
)
def test_a_mistake_names_the_file_the_line_and_the_cure(tmp_path, content, layout, message):
    (tmp_path / "t.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(UserError, match=f"t.csv.*{message}"):
        read_examples([tmp_path / "t.csv"], layout)


def test_every_row_is_accounted_for(tmp_path):
    (tmp_path / "t.csv").write_text(
        "Title\ntext,label,domain\na,Yes,x\n\nb,yes ,X\n,no,x\nc,no,\nd,,y\ne,no,y\n"
    )
    lines = read_examples([tmp_path / "t.csv"], Layout()).describe().splitlines()
    assert "4 rows; text from 'text', label from 'label', domain from 'domain'" in lines[0]
    assert lines[1:] == [
        "  1 skipped: above the header",
        "  1 skipped: blank",
        "  1 skipped: no text (first at line 6)",
        "  1 skipped: no domain (first at line 7)",
        "One label: 'Yes' = 'yes'",
        "One domain: 'x' = 'X'",
        "domain  rows  Yes  no  unlabelled",
        "x          2    2   0           0",
        "y          2    0   1           1",
    ]


def test_files_without_a_domain_column_are_a_domain_each(tmp_path):
    paths = [tmp_path / "cars.csv", tmp_path / "a" / "data.csv", tmp_path / "b" / "data.csv"]
    for path, content in zip(paths, ["text\nx\n", *["text,label\nx,1\ny,0\n"] * 2], strict=True):
        path.parent.mkdir(exist_ok=True)
        path.write_text(content)
    examples = read_examples(paths, Layout())
    assert examples.domain_names.usual() == ["cars", "a-data.csv", "b-data.csv"]
    assert examples.labels == [-100, 0, 1, 0, 1]


def test_the_real_uci_files_have_a_thousand_rows_each(real_data):
    examples = read_examples(sorted(real_data.glob("uci-sentences/*.txt")), NUMBERED)
    assert examples.domains == [0] * 1000 + [1] * 1000 + [2] * 1000
    assert sorted(examples.label_names.usual()) == ["0", "1"] and sum(examples.labels) == 1500
