"""Workbooks, Parquet files, and folders or files that are named after their class."""

import json
import sys
import zipfile

import openpyxl
import pytest

from mdat.errors import UserError
from mdat.table import containers
from mdat.table.columns import Layout
from mdat.table.rows import TableFile


@pytest.fixture
def workbook(tmp_path):
    def workbook(merges=(), **sheets):
        book = openpyxl.Workbook()
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            for row in rows:
                sheet.append(row)
        for merge in merges:
            sheet.merge_cells(merge)
        book.save(tmp_path / "t.xlsx")
        return tmp_path / "t.xlsx"

    return workbook


def test_a_workbook_is_read_by_sheet(workbook, read, monkeypatch):
    rows = [["Survey"], [], ["Text", "Label"], ["a_x000D_\nb", 1], [7]]
    path = workbook(About=[["Made in March"]], March=rows, April=[["text"], ["later"]])
    texts, labels, said = read(path)
    assert (texts, labels) == (["a\r\nb", "7"], [1, None]) and type(labels[0]) is int
    assert "(sheet 'March')" in said and "another sheet: 'About', 'April'" in said
    assert read(path, "--sheet april")[0] == read(path, "--sheet 4")[0] == ["later"]
    with pytest.raises(UserError, match="no sheet 'May' among Sheet, About, March, April"):
        read(path, "--sheet May")
    monkeypatch.setattr(containers, "MAX_UNPACKED", 100)
    with pytest.raises(UserError, match="unpacks to over the limit"):
        read(path)


def test_all_like_sheets_train_but_one_that_is_named_as_the_test(workbook, table, tickets):
    parts = [[("text", "label"), *tickets(6, seed)] for seed in range(3)]
    found = table(path := workbook(May=parts[0], Test=parts[1], June=parts[2]))
    assert (len(found.splits.train), found.given_test, found.domains) == (12, 6, ["t"])
    assert found.place(6) == (f"{path} [June]", 2)
    assert table(path, flags="--domain sheet").domains == ["May", "Test", "June"]


def test_each_row_of_a_merged_cell_has_its_value(workbook):
    rows = [["Reviews"], ["text", "label", "shop", "domain"], ["a", 0, "cars"], ["b"], ["c", 1]]
    rows += [["March"], ["d", None, None, "pens"]]
    path = workbook(["A1:D1", "B3:B4", "C3:D5", "A6:D6"], rows=rows)
    expected = [("a", 0, "cars"), ("b", 0, "cars"), ("c", 1, "cars"), ("March", None, None)]
    assert [row[2:] for row in TableFile(path, Layout())] == [*expected, ("d", None, "pens")]


def test_errors_and_unsaved_formulas_are_empty_and_counted(workbook, read, table):
    path = workbook(rows=[["text", "label"], ["a", "#REF!"], ["#NAME?", "=B2"], ["c", "=B3"]])
    texts, labels, said = read(path)
    assert (texts, labels) == (["a", "c"], [None, None]) and "2 with an error such as" in said
    with pytest.raises(UserError, match=r"no labels.*2 with a formula but no saved value"):
        table(path)


def test_a_cell_in_a_far_corner_is_refused_before_the_sheet_is_filled_in(tmp_path, read):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "text", "x"
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(UserError, match="spans too many cells"):
        read(tmp_path / "t.xlsx")


def test_a_zip_archive_is_told_from_a_workbook(tmp_path, read):
    with zipfile.ZipFile(tmp_path / "t.zip", "w") as archive:
        archive.writestr("t.csv", "text\na\n")
    with pytest.raises(UserError, match="unpack it"):
        read(tmp_path / "t.zip")


def test_parquet_needs_its_extra(read, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    with pytest.raises(UserError, match="pip install pyarrow"):
        read(b"PAR1\x15")


def test_class_names_come_from_a_parquet_files_metadata(tmp_path, table):
    arrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")

    def saved(name, names):
        kept = {"info": {"features": {"label": {"names": names, "_type": "ClassLabel"}}}}
        rows = arrow.table({"text": [f"{name} {w}" for w in "abc"], "label": [0, 1, -1]})
        parquet.write_table(
            rows.replace_schema_metadata({"huggingface": json.dumps(kept)}), tmp_path / name
        )
        return tmp_path / name

    found = table(saved("one", ["billing", "login"]), test=saved("two", ["login", "billing"]))
    assert found.labels == ["billing", "login"]
    assert found.label_of.tolist() == [0, 1, -100, 1, 0, -100]
    numbered = TableFile(tmp_path / "one", Layout(trained_labels=[0, 1]))
    assert [row.label for row in numbered][:2] == [0, 1]


def test_a_parquet_file_of_one_huge_text_is_refused_unread(tmp_path, read, monkeypatch):
    arrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    monkeypatch.setattr(containers, "MAX_LINE", 1000)
    parquet.write_table(
        arrow.table({"text": ["a" * 5_000_000]}), tmp_path / "t", compression="zstd"
    )
    with pytest.raises(UserError, match="times its size"):
        read(tmp_path / "t")


def test_a_folder_for_each_class_is_read(save, table, tmp_path):
    save("one\ntwo\n", "mail/spam/1.txt")
    save("Le couvercle a cédé après une journée".encode("cp1252"), "mail/ham/2")
    save(b"\0\0\0", "mail/ham/.DS_Store")
    save("About", "mail/README")
    found = table(tmp_path / "mail")
    assert found.texts == ["Le couvercle a cédé après une journée", "one\ntwo"]
    assert (found.labels, found.domains) == (["ham", "spam"], ["mail"])
    assert found.place(1) == (str(tmp_path / "mail/spam/1.txt"), 1)
    assert "folder: README" in found.findings[0].fact and "is a guess" in found.findings[0].fact
    save("text\na\n", "mail/spam/t.csv")
    for folder in ("mail", "mail/spam"):
        with pytest.raises(UserError, match="name its files"):
            table(tmp_path / folder)


def test_a_file_may_be_named_after_its_label(save, table):
    paths = [save("good, cheap\nfine\n", "cars/pos.txt"), save("bad, slow\nno\n", "cars/r.neg")]
    found = table(*paths, save("text,category\nneat,pens\n", "pos.csv"), flags="--label-from-name")
    assert found.texts == ["good, cheap", "fine", "bad, slow", "no", "neat"]
    assert (found.label_of.tolist(), found.labels) == ([0, 0, 1, 1, 0], ["pos", "r.neg"])
    assert found.domains == ["cars", "pens"]
    with pytest.raises(UserError, match="pass --label-from-name"):
        table(paths[0])
