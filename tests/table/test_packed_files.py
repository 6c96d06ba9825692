"""Compressed and Parquet files: those that unpack to too much, and what is written of them."""

import gzip
import json
import tracemalloc

import pytest

from mdat.errors import UserError
from mdat.table import sheets, sources
from mdat.table.columns import Layout
from mdat.table.examples import read_examples
from mdat.table.opened import open_table
from mdat.table.output import row_writer


@pytest.fixture
def arrow():
    pytest.importorskip("pyarrow.parquet")
    return sheets.arrow()


def copy(source, out):
    with (
        open_table(source, Layout()) as table,
        row_writer(out, out.suffix[1:], table.columns, table.types) as write,
    ):
        for row in table:
            write(row.cells)


@pytest.mark.parametrize("start", ["text,label\n", "text,label\né,1\n"])
@pytest.mark.parametrize(
    ("unit", "cause"), [(b"a", "longer than"), (b"\n", "blank lines"), (b",\r\n", "blank lines")]
)
def test_an_endless_gzip_file_is_refused_before_its_end(tmp_path, monkeypatch, start, unit, cause):
    monkeypatch.setattr(sources, "MAX_LINE", 100_000)
    packed = gzip.compress(start.encode() + unit * 5_000_000)
    (tmp_path / "t.gz").write_bytes(packed[:-9])  # to read that far would be another error
    with pytest.raises(UserError, match=cause):
        read_examples([tmp_path / "t.gz"], Layout())


def test_a_parquet_file_of_one_huge_text_is_refused_unread(arrow, tmp_path, monkeypatch):
    monkeypatch.setattr(sheets, "MAX_LINE", 1000)
    table = arrow.table({"text": ["a" * 5_000_000]})
    arrow.parquet.write_table(table, tmp_path / "t.parquet", compression="zstd")
    with pytest.raises(UserError, match="times its size"):
        read_examples([tmp_path / "t.parquet"], Layout())


def test_a_long_text_that_parquet_stores_once_is_held_once(arrow, tmp_path):
    texts = arrow.DictionaryArray.from_arrays([0] * 300, ["a" * 2_000_000])
    path = tmp_path / "t.parquet"
    arrow.parquet.write_table(arrow.table({"text": texts}), path, store_schema=False)
    tracemalloc.start()
    try:
        with pytest.raises(UserError, match="line 1: longer than the limit"):
            read_examples([path], Layout())
        assert tracemalloc.get_traced_memory()[1] < 50_000_000
    finally:
        tracemalloc.stop()


def test_deeply_nested_json_is_written_to_parquet_as_text(arrow, tmp_path):
    deep = "[" * 700 + "]" * 700
    (tmp_path / "t.jsonl").write_text(f'{{"text": "a", "deep": {deep}}}')
    copy(tmp_path / "t.jsonl", tmp_path / "t.parquet")
    assert arrow.parquet.read_table(tmp_path / "t.parquet")["deep"].to_pylist() == [deep]


def test_nan_from_parquet_is_null_in_json(arrow, tmp_path):
    given = {"text": ["NaN"], "x": [float("nan")], "more": [[0.5, float("inf")]]}
    arrow.parquet.write_table(arrow.table(given), tmp_path / "t.parquet")
    copy(tmp_path / "t.parquet", tmp_path / "t.jsonl")
    written = json.loads((tmp_path / "t.jsonl").read_text())
    assert written == {"text": "NaN", "x": None, "more": [0.5, None]}


def test_an_ordered_category_keeps_its_order(arrow, tmp_path, monkeypatch):
    monkeypatch.setattr(sheets, "BATCH_BYTES", 1)
    order = ["low", "middle", "high"]
    size = arrow.DictionaryArray.from_arrays(arrow.array([2, None, 0], "int8"), order, ordered=True)
    arrow.parquet.write_table(arrow.table({"text": [*"abc"], "size": size}), tmp_path / "t.parquet")
    copy(tmp_path / "t.parquet", tmp_path / "out.parquet")
    written = arrow.parquet.read_table(tmp_path / "out.parquet")["size"].combine_chunks()
    assert written.type.ordered and written.dictionary.to_pylist() == order
    assert written.to_pylist() == ["high", None, "low"]


def test_a_gzip_header_holds_the_files_own_name(tmp_path):
    with row_writer(tmp_path / "out.csv.gz", "csv", ["text"]):
        pass
    assert (tmp_path / "out.csv.gz").read_bytes()[10:].startswith(b"out.csv\0")
