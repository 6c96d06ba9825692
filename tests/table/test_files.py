"""Files that are easy to misread: their encodings, headers, quotes, formats and warnings."""

import bz2
import datetime
import gzip
import json
import lzma
import subprocess
import sys
import zipfile
from pathlib import Path

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mdat import losses
from mdat.cli.table_flags import TableParser, add_table_flags, layout_from
from mdat.errors import UserError
from mdat.table import examples, records, sheets, sources
from mdat.table.cells import as_cell, unguarded
from mdat.table.columns import Layout
from mdat.table.examples import read_examples
from mdat.table.opened import open_table


@pytest.fixture
def save(tmp_path):
    def save(content, name="t.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save


def read(path, *columns, **layout):
    """The texts, the labels, and all that is said of the file."""
    with open_table(path, Layout(*columns, **layout)) as table:
        rows = list(table)
        said = "\n".join([table.describe(len(rows)), *table.notes()])
    return [row.text for row in rows], [row.label for row in rows], said


def described(path, *columns, **layout):
    return read_examples([path], Layout(*columns, **layout)).describe()


RUSSIAN = ["Чайник закипает быстро и почти не шумит", "Крышка сломалась через неделю"]
JAPANESE = ["お湯がすぐに沸いて、とても静かです", "一週間でふたが壊れてしまいました"]
FRENCH = ["L'eau est chaude très vite, j'en suis ravi", "Le couvercle a cédé après une journée"]
SCRIPTS = {
    "koi8-r cp1251 cp866": RUSSIAN,
    "euc-jp cp932 iso2022-jp": JAPANESE,
    "cp1252 mac-roman": FRENCH,
    "cp1257": ["Virdulys užverda greitai ir tyliai, ačiū", "Dangtelis sulūžo po trijų dienų"],
    "cp1250 iso8859-2": ["Czajnik działa świetnie i jest cichy", "Pokrywka pękła już po miesiącu"],
    "cp1253": ["Το νερό βράζει πολύ γρήγορα", "Το καπάκι χάλασε σε μία εβδομάδα"],  # noqa: RUF001
    "gb18030": ["水开得很快而且非常安静", "用了一个星期盖子就坏了"],
    "cp949": ["물이 빨리 끓고 아주 조용합니다", "일주일 만에 뚜껑이 고장났어요"],
    "cp1252": ["It’s fine", "plain"],  # noqa: RUF001
    "utf-16 utf-32 utf-16-be utf-32-le": FRENCH + JAPANESE,
}


@pytest.mark.parametrize("before", [0, 3000])
@pytest.mark.parametrize(
    ("encoding", "texts"), [(e, t) for names, t in SCRIPTS.items() for e in names.split()]
)
def test_an_encoding_is_detected_and_a_guess_is_shown(save, encoding, texts, before):
    texts = ["plain words"] * before + texts * (20 if before else 1)
    found, _, said = read(save("\n".join(["text", *texts, ""]).encode(encoding)))
    assert found == texts
    shown = f"is a guess; if line {before + 2} should not read {texts[before]!r}, pass --encoding"
    assert (shown in said) == (encoding[:3] != "utf")


@pytest.mark.parametrize("texts", [FRENCH, RUSSIAN, JAPANESE * 9000])
@pytest.mark.parametrize("stray", [b"it\x92s", "très très bon, déjà vu".encode() + b"\xff"])
@pytest.mark.parametrize("last", [False, True])
def test_a_stray_byte_in_utf8_is_refused_by_its_line(save, texts, stray, last):
    lines = [text.encode() for text in texts]
    lines.insert(len(lines) * last, stray)
    with pytest.raises(UserError, match=f"line {2 + len(texts) * last}: not .*--encoding"):
        read(save(b"\n".join([b"text", *lines, b""])))


@pytest.mark.parametrize(
    ("content", "texts"),
    [
        ("description,via\nno reply,mail\nstop it,text\nthanks,chat", "no reply/stop it/thanks"),
        ("message,via\nno reply,mail\ntext,chat\nthanks a lot,fax", "no reply/text/thanks a lot"),
        ("id,comment\n1,fine\n2,text\n", "fine/text"),
        ("comment,via\nno reply,mail\ntext\nthanks,chat", "no reply/text/thanks"),
        ("description\nfine\ntext\nawful\n", "fine/text/awful"),
        ("Reviews, March\nid,text\n1,quite good\n", "quite good"),
        ("Exported,Monday\nid,text\n1,quite good\n2,not so good", "quite good/not so good"),
        ("Reviews\ndescription,via\nno reply,mail\nthanks,chat", "no reply/thanks"),
        ("Description,a survey\ntext,label\nfine,good\n", "fine"),
    ],
)
def test_a_cell_named_like_a_column_is_no_header_but_a_title_is_no_header_either(
    save, content, texts
):
    assert read(save(content))[0] == texts.split("/")


def test_a_cell_named_text_does_not_stand_in_for_an_unknown_header(save):
    with pytest.raises(UserError, match="line 1: no text column among 'Meinung'"):
        read(save("Meinung,Kanal\nnie angekommen,mail\nbitte aufhören,text\nvielen Dank,chat"))


def test_quotes_that_join_rows_are_named_and_can_be_ignored(save):
    path = save('id,text\n1,"opens\n2,between\n3,a 7"\n4,last\n')
    texts, _, said = read(path)
    assert len(texts) == 2 and "(first at line 2); if those quotes are stray" in said
    assert read(path, quotes=False)[0] == ['"opens', "between", 'a 7"', "last"]
    said = read(save('id,text\n1,a\n2,"two\nlines"\n'))[2]
    assert "line breaks inside quotes (first at line 3)" in said and "stray" not in said


@pytest.mark.parametrize("line", ['1,say ""a""\n', 'a","b\n'])
def test_an_unclosed_quote_is_searched_for_once(monkeypatch, line):
    real, fed = records.csv.reader, []

    def counted(lines, **options):
        return real((fed.append(1) or line for line in lines), **options)

    monkeypatch.setattr(records.csv, "reader", counted)
    lines = enumerate(['0,"open\n', *[line] * 500], 1)
    assert len(list(records.split_records(lines, ",", 2))) == 501 and len(fed) < 10 * 500


@pytest.mark.parametrize(
    ("field", "text"),
    [
        (r'"said \"new\", but no"', 'said "new", but no'),
        (r'"a 6\", or so"', 'a 6", or so'),
        (r'"a 6\""', 'a 6"'),
        (r'"\"C:\\new\" \d"', r'"C:\new" \d'),
        ('"two\n\\"lines\\" here"', 'two\n"lines" here'),
        (r'"C:\folder\"', "C:\\folder\\"),
        (r'"a \""b\"" c"', r"a \"b\" c"),
    ],
)
def test_a_quote_may_be_behind_a_backslash(save, field, text):
    assert read(save(f'text,label\n{field},1\n"b, c",0\n'))[:2] == ([text, "b, c"], ["1", "0"])


@pytest.mark.parametrize(
    "texts",
    [
        ["Quick, and quiet", "Loud, sadly", "", '"Fine", I suppose'],
        ["Feedback, as you asked", "Good, text", "text", "one; two"],
        ["[sic] a 1,000 dollar phone", "{not JSON}", "whatever"],
    ],
)
def test_a_txt_file_may_be_a_text_a_line(save, texts):
    assert read(save("\n".join(texts), "t.txt"))[0] == texts


def test_a_txt_file_may_still_be_a_table(save):
    assert read(save("text, label\ngood, 1\n", "t.txt"))[0] == ["good"]
    assert read(save("text\ngood, cheap\n", "t.txt"))[0] == ["good, cheap"]
    for content in ("good\t1\nbad\t0\n", "Meinung,Note\ngut,1\n"):
        with pytest.raises(UserError, match="no text column"):
            read(save(content, "t.txt"))


def test_a_fasttext_label_may_stand_anywhere(save):
    lines = "__label__a one, text\n\ntwo __label__b\nthr __label__a ee __label__a\nno__label__x\n"
    expected = ["one, text", "two", "thr ee", "no__label__x"], ["a", "b", "a", None]
    assert read(save(lines, "cooking.train"))[:2] == expected
    assert read(save("text,label\none, __label__a\n"))[0] == ["one"]


objects = st.fixed_dictionaries({"text": st.text('a"[]{},\n\\é', min_size=1).filter(str.strip)})


@given(st.lists(objects, min_size=1), st.sampled_from([None, 0, 2]), st.booleans())
def test_any_json_array_is_read_back(tmp_path_factory, rows, indent, array):
    path = tmp_path_factory.mktemp("json") / "t.json"
    parts = [json.dumps(part, indent=indent) for part in ([rows] if array else rows)]
    path.write_text("\n".join(parts))
    assert read(path)[0] == [row["text"] for row in rows]


def test_a_list_of_one_label_is_that_label(save):
    rows = [{"text": "t", "label": label} for label in (["a"], [], [0], ["b", "b"], [None])]
    assert read(save(json.dumps(rows)))[1] == ["a", None, 0, "b", None]
    assert read(save("text,label\nt,['a']\nt,[]\nt,[x]\n"))[1] == ["a", None, "[x]"]


@pytest.mark.parametrize(
    "labels",
    [["1", "5", "1,5"], ["Home", "Home|Lamps", "Toys|Lamps"], ["Food, drink", "Food"]],
)
def test_a_label_with_punctuation_is_still_one(save, labels):
    path = save("text,label\n" + "".join(f'some text,"{label}"\n' for label in labels))
    assert read_examples([path], Layout()).label_names.usual() == labels


@pytest.mark.parametrize(("ending", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_a_compressed_file_is_read_as_what_it_holds(save, monkeypatch, ending, module):
    packed = module.compress("text;label\n{};1\n{};0\n".format(*RUSSIAN).encode("cp1251"))
    found = read_examples([save(packed, f"cars.csv.{ending}")], Layout())
    assert (found.texts, found.domain_names.usual()) == (RUSSIAN, ["cars"])
    assert read(save(module.compress(b"one, two\n"), f"t.txt.{ending}"))[0] == ["one, two"]
    for damaged in (packed[:-9], packed[:20] + b"0" * 10 + packed[30:]):
        with pytest.raises(UserError, match="damaged or cut short"):
            read(save(damaged))
    monkeypatch.setattr(sources, "MAX_LINE", 1000)
    with pytest.raises(UserError, match="line 2: longer than the limit"):
        read(save(module.compress(b"text\n" + b"a" * 100_000)))


def test_a_workbook_is_read_by_sheet(tmp_path, monkeypatch):
    book, path = openpyxl.Workbook(), tmp_path / "t.xlsx"
    rows = [["Survey"], [], ["Text", "Label", "when"], ["a_x000D_\nb", 1, datetime.date.min], [7]]
    for title, content in (("March", rows), ("April", [["text"], ["later"]])):
        sheet = book.create_sheet(title)
        for row in content:
            sheet.append(row)
    book.save(path)
    texts, labels, said = read(path)
    assert (texts, labels) == (["a\r\nb", "7"], [1, None])
    assert "(sheet 'March')" in said and "another sheet: 'April'" in said
    assert read(path, sheet="april")[0] == read(path, sheet="3")[0] == ["later"]
    with pytest.raises(UserError, match="no sheet 'May', only 'Sheet', 'March', 'April'"):
        read(path, sheet="May")
    monkeypatch.setattr(sheets, "MAX_UNPACKED", 100)
    with pytest.raises(UserError, match="unpacks to over the limit"):
        read(path)


def test_a_zip_archive_is_told_from_a_workbook(tmp_path):
    with zipfile.ZipFile(tmp_path / "t.zip", "w") as archive:
        archive.writestr("t.csv", "text\na\n")
    with pytest.raises(UserError, match="unpack it"):
        read(tmp_path / "t.zip")


def test_parquet_needs_its_extra(save, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    with pytest.raises(UserError, match="pip install pyarrow"):
        read(save(b"PAR1\x15"))


@given(st.text("=+-@1a \t"))
def test_the_formula_guard_comes_off_again(text):
    assert unguarded(as_cell(text)) == text


def test_only_a_guard_comes_off(save):
    found = read(save("text,label\n'-- so,'+ve\n'tis,'-'\n"))
    assert found[:2] == (["'-- so", "'tis"], ["+ve", "'-'"])


def table(header, row, rows=24):
    return "\n".join([header, *(row(n) for n in range(rows))])


def test_an_unused_text_column_is_named_and_can_be_joined(save):
    path = save(table("title,text,shop,label", lambda n: f"my title {n},body,Big Shop,{n % 2}"))
    assert "looks like text: 'title'; to join it: --text title --text text" in described(path)
    joined = Layout({"text": "title", "text2": "text"})
    found = read_examples([path], joined)
    assert found.texts[3] == "my title 3 body" and "looks like" not in found.describe()
    assert read(path, trained=found.columns)[0] == found.texts
    for name in ("title", "text"):
        texts, _, said = read(save(f"id,{name}\n1,alone\n"), trained=found.columns)
        assert texts == ["alone"] and "only a part" in said


@pytest.mark.parametrize(
    ("flags", "texts"),
    [
        ("--text a b t.csv", {"text": "a", "text2": "b"}),
        ("t.csv --text a --no-header --text 2 3", {"text": "a", "text2": "2", "text3": "3"}),
        ("--text a t.csv", {"text": "a"}),
    ],
)
def test_the_text_flag_takes_several_columns_but_no_file(flags, texts):
    parser = TableParser("")
    parser.add_argument("files", nargs="*")
    add_table_flags(parser)
    args = parser.parse_intermixed_args(flags.split())
    assert (layout_from(args).columns, args.files) == (texts, ["t.csv"])


@pytest.mark.parametrize(
    ("labels", "hint"),
    [("-1 0 1", "-1"), ("2 1 -1.0", "-1.0"), ("a NA b", "NA"), ("-1 +1", ""), ("-2 -1 0 1", "")],
)
def test_a_label_that_may_mean_none_gets_a_hint(save, labels, hint):
    said = described(save("text,label\n" + "".join(f"a b,{label}\n" for label in labels.split())))
    assert f"pass --unlabelled={hint}." in said if hint else "--unlabelled" not in said


def test_the_unlabelled_value_is_no_class_and_is_remembered_with_each_rows_place(save):
    path = save('text,label\n"a\nb",1\n\nc,-1.0\nd,0\n')
    found = read_examples([path], Layout(unlabelled="-1"))
    assert found.labels == [0, losses.UNLABELLED, 1]
    assert (found.files, found.lines) == ([str(path)] * 3, [2, 5, 6])
    assert read(path, trained=found.columns)[1] == ["1", None, "0"]


@pytest.mark.parametrize(
    ("row", "warning"),
    [
        (lambda n: f"some words,{n % 2},d{n % 2}", "the domain alone gives the label of 100%"),
        (lambda n: f"some words,{n % 2},d{n % 4}", "the domain alone"),
        (lambda n: f"R-{n:04},{n % 2},d", "holds ids or numbers, such as 'R-0000'"),
        (lambda n: f"some words,{n % 2},d{n % 3}", ""),
        (lambda n: f"第{n}个很好,{n % 4},d{n % 2}", ""),
    ],
)
def test_a_table_that_teaches_nothing_of_text_gets_a_warning(save, row, warning):
    said = described(save(table("text,label,domain", row)))
    assert warning in said and ("Warning" in said) == bool(warning)


def test_too_many_rows_are_refused_before_they_are_all_read(save, monkeypatch):
    monkeypatch.setattr(examples, "MAX_ROWS", 1000)
    monkeypatch.setattr(examples, "SAMPLED", 1)
    rows = table("text,label", lambda n: f'"two\nlines",{n % 2}', 1000)
    assert len(read_examples([save(rows)], Layout()).texts) == 1000
    for more, reached in ((1, 1001), (1000, 100)):
        found = examples.Examples()
        with pytest.raises(UserError, match="limit of 1,000 rows"):
            found.read(save(gzip.compress((rows + "\na,1" * more).encode())), Layout(), "d")
        assert len(found.texts) == reached


def test_reading_and_writing_files_imports_nothing_slow():
    slow = "torch numpy sklearn pooch tqdm chardet openpyxl pyarrow"
    code = (
        f"import sys, predict, mdat.table.examples; print(*set({slow.split()}) & {{*sys.modules}})"
    )
    root = Path(__file__).parents[2]
    assert subprocess.check_output([sys.executable, "-c", code], cwd=root).split() == []


@pytest.mark.parametrize(
    ("texts", "encoding"),
    [
        (["太差", "一般", "没问题", "值", "质量不错"], "gbk"),
        (["Das ist zu „groß“", "Viel Spaß…", "Der Akku ist gut"], "cp1252"),
    ],
)
def test_a_few_legacy_bytes_are_read_though_some_pairs_are_utf8(texts, encoding, save):
    assert read(save("\n".join(["text", *texts]).encode(encoding)))[0] == texts


@pytest.mark.parametrize("line", ["how to strip __label__pos", "No email, text, or call"])
def test_a_line_that_mentions_a_label_or_a_column_is_a_text(line, save):
    texts = [line, "Loved it", "fine", "ok"]
    assert read(save("\n".join(texts), "t.txt"))[:2] == (texts, [None] * 4)


def test_a_comma_ends_a_fasttext_label(save):
    file = save("__label__a,good one\n__label__b, bad, very\n", "t.txt")
    assert read(file)[:2] == (["good one", "bad, very"], ["a", "b"])


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("t.json", '{"data": [{"text": "a"}]}', "orient='records'"),
        ("t.json", '{"text": {"0": "a"}}', "orient='records'"),
        ("t.tsv", '"text"\t"label"\n"1"\t"a"\t"b"\n', "row name"),
    ],
)
def test_a_shape_that_is_not_read_gets_its_cure(name, content, cause, save):
    with pytest.raises(UserError, match=cause):
        read(save(content, name))


def test_nan_is_written_as_an_empty_cell():
    assert as_cell(float("nan")) == ""
