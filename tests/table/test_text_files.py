"""Text files, however they were saved: encodings, delimiters, headers, quotes and JSON."""

import bz2
import csv
import gzip
import io
import json
import lzma

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mdat.errors import UserError
from mdat.table import delimited, reading, sources
from mdat.table.columns import Layout
from mdat.table.rows import TableFile

ROWS = [
    ("It’s a “café” – très bon, vraiment délicieux; €5", "pos", "food"),  # noqa: RUF001
    ('She said "no"\nand left, déjà vu', "neg", "food"),
    ("NA", "None", "film"),
    ("no label here", None, "film"),
]
NAMES = "text", "label", "domain"
OBJECTS = [dict(zip(NAMES, row, strict=True)) for row in ROWS]
COLUMNS = {name: [row[name] for row in OBJECTS] for name in NAMES}
NUMBERED = "--no-header --text 1 --label 2"


def written(rows=ROWS, header=NAMES, **dialect):
    file = io.StringIO()
    csv.writer(file, **{"lineterminator": "\n"} | dialect).writerows([header, *rows])
    return file.getvalue()


SAVED = {
    "clean": written(),
    "tabs": written(delimiter="\t"),
    "semicolons": written(delimiter=";"),
    "sep hint": "sep=;\n" + written(delimiter=";"),
    "all quoted": written(quoting=csv.QUOTE_ALL),
    "spark": written(doublequote=False, escapechar="\\"),
    "crlf": written().replace("\n", "\r\n"),
    "cr": written(lineterminator="\r"),
    "bom": written().encode("utf-8-sig"),
    "windows": written().encode("cp1252"),
    "unicode text": written(delimiter="\t").encode("utf-16"),
    "blank rows": "\n,,\n" + written() + ",,\n  \n",
    "title": "Reviews\nExported by: someone, today\n\n" + written(),
    "padded title": "Reviews;;\n;;\n" + written(delimiter=";"),
    "other names": written(header=(" Review Text", "SENTIMENT", "Category")),
    "two exports joined": "\ufeff" + written(ROWS[:2]) + "\ufeff" + written(ROWS[2:]),
    "trailing delimiter": written([(*row, "") for row in ROWS]),
    "fenced": f"```\n{written()}```\n",
    "fenced in a chat": f"Sure, here it is:\n\n```csv\n{written()}```\nAsk for more, if you like.",
    "json lines": "\n".join(map(json.dumps, OBJECTS)),
    "json array": json.dumps(OBJECTS, indent=1),
    "under a key": json.dumps({"nlu": {"examples": OBJECTS, "synonyms": [{"value": "x"}]}}),
    "pandas's default": json.dumps({name: dict(enumerate(v)) for name, v in COLUMNS.items()}),
    "pandas by index": json.dumps(dict(enumerate(OBJECTS))),
    "pandas split": json.dumps({"columns": NAMES, "index": [0, 1, 2, 3], "data": ROWS}),
    "lists by column": json.dumps(COLUMNS),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_reads_the_same_however_it_was_saved(save, form):
    rows = TableFile(save(SAVED[form]), Layout())
    assert [(row.text.replace("\r\n", "\n"), row.label, row.domain) for row in rows] == ROWS


texts = st.text(st.sampled_from(list('ab ,;|"\n\x85\u2028好😀')), min_size=1).filter(str.strip)


@given(st.lists(texts, min_size=1, max_size=8), st.sampled_from(",;\t"), st.booleans())
def test_whatever_a_csv_writer_writes_is_read_back(tmp_path_factory, texts, delimiter, last):
    order = slice(None, None, -1 if last else 1)
    rows = [(text, "x")[order] for text in texts]
    path = tmp_path_factory.mktemp("table") / "t.txt"
    path.write_bytes(written(rows, ("text", "label")[order], delimiter=delimiter).encode())
    assert [row.text for row in TableFile(path, Layout(as_is=["quotes"]))] == texts


objects = st.fixed_dictionaries({"text": st.text('a"[]{},\n\\é', min_size=1).filter(str.strip)})


@given(st.lists(objects, min_size=1), st.sampled_from([None, 0, 2]), st.booleans())
def test_any_json_array_is_read_back(tmp_path_factory, rows, indent, array):
    path = tmp_path_factory.mktemp("json") / "t.json"
    path.write_text("\n".join(json.dumps(p, indent=indent) for p in ([rows] if array else rows)))
    assert [row.cells for row in TableFile(path, Layout())] == rows


RUSSIAN = ["Чайник закипает быстро и почти не шумит", "Крышка сломалась через неделю"]
JAPANESE = ["お湯がすぐに沸いて、とても静かです", "一週間でふたが壊れてしまいました"]
FRENCH = ["L'eau est chaude très vite, j'en suis ravi", "Le couvercle a cédé après une journée"]
SCRIPTS = {
    "koi8-r cp1251 cp866": RUSSIAN,
    "euc-jp cp932 iso2022-jp": JAPANESE,
    "cp1252 mac-roman": FRENCH,
    "cp1257": ["Virdulys užverda greitai ir tyliai, ačiū", "Dangtelis sulūžo po trijų dienų"],
    "cp1250 iso8859-2": ["Czajnik działa świetnie i jest cichy", "Pokrywka pękła już po miesiącu"],
    "gb18030": ["水开得很快而且非常安静", "用了一个星期盖子就坏了"],
    "gbk": ["太差", "一般", "没问题", "值", "质量不错"],  # some pairs of its bytes are UTF-8
    "cp949": ["물이 빨리 끓고 아주 조용합니다", "일주일 만에 뚜껑이 고장났어요"],
    "cp1252": ["It’s fine", "plain"],  # noqa: RUF001
    "utf-16 utf-32 utf-16-be utf-32-le": FRENCH + JAPANESE,
}


@pytest.mark.parametrize("before", [0, 3000])
@pytest.mark.parametrize("encoding, texts", [(e, t) for n, t in SCRIPTS.items() for e in n.split()])
def test_an_encoding_is_detected_and_a_guess_is_shown(read, encoding, texts, before):
    texts = ["plain words"] * before + texts * (20 if before else 1)
    found, _, said = read("\n".join(["text", *texts, ""]).encode(encoding))
    shown = f"is a guess; if line {before + 2} should not read {texts[before]!r}, pass --encoding"
    assert found == texts and (shown in said) == (encoding[:3] != "utf")


@pytest.mark.parametrize(
    "encoding, first, last",
    [
        ("iso8859-2", "Świetna jakość, polecam każdemu, działa bez zarzutu", "Pękła"),
        ("cp1252", FRENCH[0], "5 € de trop"),
        ("cp949", "물이 빨리 끓고 아주 조용합니다", "똠양꿍"),
    ],
)
def test_a_large_file_in_a_legacy_encoding_is_read_to_its_end(read, encoding, first, last):
    texts = [first] * 8000 + [last]
    assert read(gzip.compress("\n".join(["text", *texts]).encode(encoding)))[0] == texts


@pytest.mark.parametrize("texts", [FRENCH, RUSSIAN, JAPANESE * 4000])
@pytest.mark.parametrize("last", [False, True])
def test_a_stray_byte_in_utf8_is_refused_by_its_line(read, texts, last):
    lines = [text.encode() for text in texts]
    lines.insert(len(lines) * last, b"it\x92s")
    with pytest.raises(UserError, match=f"line {2 + len(texts) * last}: not .*--encoding"):
        read(b"\n".join([b"text", *lines, b""]))


@pytest.mark.parametrize(
    "content, texts",
    [
        ("description,via\nno reply,mail\nstop it,text\nthanks,chat", "no reply/stop it/thanks"),
        ("message,via\nno reply,mail\ntext,chat\nthanks a lot,fax", "no reply/text/thanks a lot"),
        ("id,comment\n1,fine\n2,text\n", "fine/text"),
        ("comment,via\nno reply,mail\ntext\nthanks,chat", "no reply/text/thanks"),
        ("description\nfine\ntext\nawful\n", "fine/text/awful"),
        ("Reviews, March\nid,text\n1,quite good\n", "quite good"),
        ("Exported,Monday\nid,text\n1,quite good\n2,not so good", "quite good/not so good"),
        ("Reviews\ndescription,via\nno reply,mail\nthanks,chat", "no reply/thanks"),
        ("Reviews\n\ntext\nfine\nawful", "fine/awful"),
        ("Description,a survey\ntext,label\nfine,good\n", "fine"),
        ('label, text\npos, "good, cheap"\n', "good, cheap"),
        ('text\ngood, cheap\n"a, b"\n', "good, cheap/a, b"),
        ("id,context, Tweet Text\n1,no,yes\n", "yes"),
        ("text,label\n'-- so,a\n'tis,b\n", "-- so/'tis"),
    ],
)
def test_the_header_and_the_text_are_found(read, content, texts):
    assert read(content)[0] == texts.split("/")


@pytest.mark.parametrize("flags", ["--text meinung --label Note", "--text 2 --label 3"])
def test_columns_can_be_given_by_name_or_number_under_a_title(read, flags):
    content = "Umfrage 2024\nNr;Meinung;Note\n1;gut, wirklich;ja\n2;schlecht;nein\n3;so;ja\n"
    assert read(content, flags)[:2] == (["gut, wirklich", "schlecht", "so"], ["ja", "nein", "ja"])


def test_rows_without_a_header_may_mostly_lack_their_label(read):
    assert read("good;1\nunsure\nodd\n", NUMBERED)[:2] == (
        ["good", "unsure", "odd"],
        ["1", None, None],
    )


def test_category_is_the_label_unless_another_column_is_or_the_model_says_otherwise(read, save):
    assert read("text,category\na,b\n")[1] == ["b"]
    assert read("text,category,stars\na,b,5\n")[1] == ["5"]
    layout = Layout(trained={"text": "text", "label": "verdict", "domain": "category"})
    (row,) = TableFile(save("text,category,rating\nfine,books,5\n"), layout)
    assert row[2:] == ("fine", None, "books")


@pytest.mark.parametrize("delimiter", ",\t")
def test_stray_quotes_swallow_no_row(read, delimiter):
    texts = ['"Opens here', "plain \x85 text", 'ends at 10"', "last"]
    for rows in texts, [*texts, '"Best" film', 'a "b', '"never ends']:
        found, _, said = read("".join(f"{text}{delimiter}1\n" for text in rows), NUMBERED)
        assert found == rows and "stray" in said


def test_quotes_that_swallow_rows_among_proper_ones_stop_with_both_flags(read):
    content = 'id,text\n0,"a, b"\n1,"opens\n2,between\n3,a 7"\n'
    with pytest.raises(UserError, match=r"line 3: .* up to 5.*--no-quotes.*--as-is quotes"):
        read(content)
    assert read(content, "--as-is quotes")[0] == ["a, b", "opens\n2,between\n3,a 7"]
    assert read('id,text\n1,"opens\n2,a 7"\n', "--no-quotes")[0] == ['"opens', 'a 7"']


@pytest.mark.parametrize(
    "field, text",
    [
        (r'"said \"new\", but no"', 'said "new", but no'),
        (r'"a 6\", or so"', 'a 6", or so'),
        (r'"a 6\""', 'a 6"'),
        (r'"\"C:\\new\" \d"', r'"C:\new" \d'),
        ('"two\n\\"lines\\" here"', 'two\n"lines" here'),
        (r'"C:\folder\"', "C:\\folder\\"),
        ('"\nlate"', "\nlate"),
        ('"costs 1,000\nthanks"', "costs 1,000\nthanks"),
    ],
)
def test_a_quoted_text_may_hold_backslashes_and_line_breaks(read, field, text):
    assert read(f'text,label\n{field},1\n"b, c",0\n')[:2] == ([text, "b, c"], ["1", "0"])


def test_single_quotes_are_named_and_then_read(read):
    content = "label;text\n'a';'it''s late; thanks'\nb;'ok'\n"
    with pytest.raises(UserError, match=r"line 2.*pass --single-quotes"):
        read(content)
    assert read(content, "--single-quotes")[0] == ["it's late; thanks", "ok"]


@pytest.mark.parametrize(
    "texts",
    [
        ["Quick, and quiet", "Loud, sadly", "", '"Fine", I suppose'],
        ["Feedback, as you asked", "Good, text", "text", "one; two"],
        ["[sic] a 1,000 dollar phone", "{not JSON}", "whatever"],
        ["how to strip __label__pos", "Loved it", "fine", "ok"],
        ["No email, text, or call", "Loved it", "fine", "ok"],
    ],
)
def test_a_txt_file_may_be_a_text_a_line(read, texts):
    assert read("\n".join(texts), name="t.txt")[:2] == (texts, [None] * len(texts))


def test_a_txt_file_may_still_be_a_table(read):
    assert read("text, label\ngood, 1\n", name="t.txt")[0] == ["good"]
    assert read("text\ngood, cheap\n", name="t.txt")[0] == ["good, cheap"]
    for content in ("good\t1\nbad\t0\n", "Meinung,Note\ngut,1\n"):
        with pytest.raises(UserError, match="no text column"):
            read(content, name="t.txt")
        assert read(content, "--delimiter none")[0] == content.split("\n")[:2]


def test_a_fasttext_label_may_stand_anywhere(read):
    lines = "__label__a,one, text\n\ntwo __label__b\nthr __label__a ee __label__a\nno__label__x\n"
    expected = ["one, text", "two", "thr ee", "no__label__x"], ["a", "b", "a", None]
    assert read(lines, name="cooking.train")[:2] == expected
    assert read("text,label\none, __label__a\n")[0] == ["one"]


def test_a_json_field_may_be_nested_and_may_come_late(read, table):
    def task(*choices):
        return {"data": {"text": "t"}, "votes": [{"value": {"choices": [c]}} for c in choices]}

    with pytest.raises(UserError, match=r"'data\.text', 'votes\.value\.choices'; give --label"):
        table(json.dumps([task("a")]))
    late = "\n".join(map(json.dumps, [task()] * 1100 + [task("a"), task("b", "b")]))
    assert read(late, "--label votes.value.choices")[1][-3:] == [None, "a", "b"]
    late = '{"text": "a"}\n' * 1100 + '{"text": "b", "label": 0}\n{"text": "c", "label": NaN}'
    assert read(late)[1][-2:] == [0, None]


def test_rows_under_several_keys_need_a_choice(read):
    content = json.dumps({"train": OBJECTS, "test": OBJECTS[:1]})
    with pytest.raises(UserError, match="'train', 'test'; choose one with --sheet"):
        read(content)
    assert len(read(content, "--sheet test")[0]) == 1


@pytest.mark.parametrize("ending, module", [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_a_compressed_file_is_read_as_what_it_holds(save, read, table, ending, module):
    packed = module.compress("text;label\n{};1\n{};0\n".format(*RUSSIAN).encode("cp1251"))
    found = table(save(packed, f"cars.csv.{ending}"))
    assert (found.texts, found.domains) == (RUSSIAN, ["cars"])
    for damaged in (packed[:-9], packed[:20] + b"0" * 10 + packed[30:]):
        with pytest.raises(UserError, match="damaged or cut short"):
            read(damaged)


@pytest.mark.parametrize("unit", [b"a", b"\n", b",\r\n"])
def test_an_endless_gzip_file_is_refused_before_its_end(table, monkeypatch, unit):
    monkeypatch.setattr(sources, "MAX_LINE", 100_000)
    monkeypatch.setattr(sources, "MAX_BLANK", 1000)
    packed = gzip.compress(b"text,label\n" + unit * 2_000_000, 1)
    with pytest.raises(UserError, match="over the limit"):  # its end would be another error
        table(packed[:-9], flags="--encoding utf-8")


@pytest.mark.parametrize("row", ['"two\nlines",{}\n', '{{"text": "a", "label": {}}}\n'])
def test_too_many_rows_are_refused_before_they_are_kept(table, monkeypatch, row):
    kept = []
    monkeypatch.setattr(reading, "MAX_ROWS", 2000)
    monkeypatch.setattr(delimited, "MAX_ROWS", 2000)
    rows = "text,label\n" * (row[0] != "{") + (row.format(0) + row.format(1)) * 1000
    assert len(table(rows)) == 2000
    monkeypatch.setattr(TableFile, "places", lambda *row: kept.append(row))
    with pytest.raises(UserError, match="limit of 2,000 rows"):
        table(rows + row.format(0))
    assert not kept


@pytest.mark.parametrize(
    "content, flags, message",
    [
        ("a,b\n1,2\n", "", "line 1: no text column among 'a', 'b'; give --text"),
        ("Meinung,Kanal\nnie da,mail\nbitte nicht,text\nvielen Dank,chat", "", "among 'Meinung'"),
        ("text,b\nx,2\n", "", "line 1: no label column among 'text', 'b'"),
        ("text,label\nx,2\n", "--domain site", "no domain column 'site'"),
        ("text,label\nx,2\n", "--label 0", "no label column '0'"),
        ("text,label\na,1\n", "--text text title", "column 'title'"),
        ("review,comment,label\na,b,c\n", "", "could be 'review' .1. or 'comment' .2."),
        ("text,text,label\na,b,c\n", "", "could be"),
        ("old_text,rawText\nno,yes\n", "", "could be"),
        ("text,label\na,Yes\nb,yes \n", "", "only one class, 'Yes'"),
        ("text,label\na,1\nb, c,0\n", "", "line 3: 3 fields, not 2; put a text"),
        ('text,label\n"a, b",1\n"Best" film,0\n', "", "line 3: a quote is not closed"),
        ('"text"\t"label"\n"1"\t"a"\t"b"\n', "", "row name"),
        ("good\t1\nbad\t0\nfine\t1\n", "--text 1 --label 2", "pass --no-header"),
        ("text,label\n" + "a" * 1_000_001 + ",1", "", "line 2: longer than the limit"),
        (b"PK\x03\x04....", "", "spreadsheet.*save the sheet as CSV"),
        (b"7z\xbc\xaf....", "", "unpack it"),
        (b"text,label\na,1\n\xe9,0\n", "--encoding utf-8", "line 3: not utf-8 text"),
        ("text,label\n".encode("utf-16-le"), "--encoding utf-8", "line 1: not utf-8.*--encoding"),
        ('{"text": "a", "label": 1}\n{"text": ', "", "line 2: expected one whole JSON"),
        ('[\n{"text": "a"},\n{"text":\n b}]', "", "not whole JSON.*line 4"),
        ('[{"text": "a"}, 3]', "", "row 2: expected one whole JSON"),
        ('{"text": "a", "label": {"a": 0.7, "b": 0.3}}', "", "with 1 or 0.*'label.a'"),
        ("\n\n", "", "is empty"),
        ("text,label\n", "", "no row has a text"),
    ],
    ids=lambda value: repr(value)[:20] if isinstance(value, str) else "",
)
def test_a_mistake_names_the_file_the_line_and_the_cure(table, content, flags, message):
    with pytest.raises(UserError, match=f"t.csv.*{message}"):
        table(content, flags=flags)


def test_the_real_uci_files_have_a_thousand_rows_each(table, real_data):
    found = table(*sorted(real_data.glob("uci-sentences/*.txt")), flags=NUMBERED)
    assert found.domain_of.tolist() == [0] * 1000 + [1] * 1000 + [2] * 1000
    assert sorted(found.labels) == ["0", "1"] and found.label_of.sum() == 1500


def test_a_repeated_header_with_spaces_after_its_commas_is_no_row(read):
    texts, _, said = read("text, label\ngood,a\ntext, label\nbad,b\n")
    assert texts == ["good", "bad"] and "1 skipped: the header again" in said
