"""From rows to a table: its domains, its texts, its splits, and the account of it."""

import random
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mdat.errors import UserError
from mdat.table.columns import Layout
from mdat.table.frames import read_rows, table_from
from mdat.table.markup import plain_text
from mdat.table.names import NO_DOMAIN
from mdat.table.reading import split_table
from mdat.table.rows import TableFile
from mdat.table.splits import group_numbers
from mdat.table.summary import describe
from mdat.table.table import Table

HEADER = "text", "label"


def with_column(name, rows, value):
    return [(*HEADER, name), *((*row, value(n)) for n, row in enumerate(rows))]


def test_every_row_is_accounted_for(table):
    found = table("Title\ntext,label,domain\na,Yes,x\n\nb,yes ,X\n,no,x\nc,no,\nd,,y\ne,no,y\n")
    first, *lines = describe(found).splitlines()
    assert "5 rows; text from 'text', label from 'label', domain from 'domain'" in first
    assert lines[:-1] == [
        "  1 skipped: a title (first at line 1)",
        "  1 skipped: blank (first at line 4)",
        "  1 skipped: no text (first at line 6)",
        "One domain: 'x' = 'X'",
        "One label: 'Yes' = 'yes'",
        "domain       rows  Yes  no  unlabelled",
        "x               2    2   0           0",
        "(no domain)     1    0   1           0",
        "y               2    0   1           1",
    ]
    assert list(found.line_of) == [3, 5, 7, 8, 9]


def test_files_are_a_domain_each_or_with_the_flag_one(save, table):
    paths = [save("text\nx\n", "cars.csv")]
    paths += [save("text,label\nx,1\ny,0\n", f"{folder}/data.csv") for folder in "ab"]
    assert table(*paths).domains == ["cars", "a-data.csv", "b-data.csv"]
    assert table(*paths).label_of.tolist() == [-100, 0, 1, 0, 1]
    assert table(*paths, flags="--no-domain").domains == ["all"]


def test_a_file_for_each_class_is_one_domain(save, table, tickets):
    paths = [save([HEADER, *tickets(30)[n::3]], f"{n}.csv") for n in range(3)]
    assert table(*paths).domains == ["all"]
    assert table(*paths, save("text\nx\n", "new.csv")).domains == ["all", "new"]
    assert len(table(*paths, flags="--as-is domains").domains) == 3


def test_a_file_of_one_new_class_joins_the_only_domain_or_stops(save, table, tickets):
    more = save([HEADER, *((f"cancel it {word}", "leaving") for word in "abcde")], "more.csv")
    assert table(save([HEADER, *tickets(60)], "mail.csv"), more).domains == ["mail"]
    several = save(with_column("domain", tickets(60), lambda n: n % 2))
    with pytest.raises(UserError, match=r"'more' has one class.*--as-domain.*--no-domain"):
        table(several, more)
    assert table(several, more, domain="1").domains == ["0", "1"]


@pytest.mark.parametrize(
    "value, cause",
    [
        (lambda n: n % 3, "gives the label of 100%"),
        (lambda n: f"user {n}", "60 different domains"),
        (lambda n: "" if n % 10 else "web", "empty in 54 of 60"),
    ],
)
def test_a_domain_column_that_we_chose_and_that_misleads_is_given_up(table, tickets, value, cause):
    found = table(rows := with_column("source", tickets(60), value))
    assert (len(found.splits.train), found.domains, found.columns["domain"]) == (60, ["t"], "")
    assert cause in describe(found)
    if "empty" in cause:
        assert table(rows, flags="--domain source").domains == ["web", NO_DOMAIN]
        return
    with pytest.raises(UserError, match=f"{cause}.*--no-domain.*--as-is domains"):
        table(rows, flags="--domain source")
    with pytest.raises(ValueError, match=f"{cause}.*as_is='domains'"):
        table_from(*zip(*rows[1:], strict=True))


@pytest.mark.parametrize(
    "column, names, domains",
    [
        ("dataset", "train test", ["t"]),
        ("split", "Train Test", ["t"]),
        ("domain", "imdb_train imdb_test", ["imdb"]),
    ],
)
def test_splits_are_no_domains_and_test_rows_do_not_train(table, tickets, column, names, domains):
    rows = tickets(60)
    found = split_table(table(with_column(column, rows, lambda n: names.split()[n % 4 == 0])), 0)
    assert found.all_domains == domains and len(found.own_rows) == 45
    assert found.inputs(found.splits.test) == [text for text, _ in rows[::4]]


def test_files_named_as_splits_are_splits_and_a_bus_is_no_split(save, table, tickets):
    test, train = (save([HEADER, *tickets(9, n)], f"{n}.csv") for n in ("test", "train"))
    assert (table(test, train).given_test, table(test, train).domains) == (9, ["all"])
    rows = with_column("domain", tickets(12), lambda n: ["train", "bus"][n % 2])
    assert table(rows).domains == ["train", "bus"]
    with pytest.raises(ValueError, match="splits, and no domains"):
        table_from(*zip(*tickets(12), strict=True), ["train", "test"] * 6)


def test_a_test_files_name_counts_only_if_it_is_a_domains(save, table, tickets):
    paths = [
        save([HEADER, *tickets(9)], f"{name}.csv") for name in ("cars", "pens", "t/Pens", "new")
    ]
    for test, name in ((paths[2], "pens"), (paths[3], NO_DOMAIN)):
        found = table(*paths[:2], test=test)
        assert set(found.domain_names(found.splits.test)) == {name}


def test_rows_for_a_saved_model_may_have_one_class_but_no_near_miss_of_a_domain(table):
    known = {"known_labels": ["Good", "bad"], "known_domains": ["phones", "shop1"]}
    found = table("text,label\nx,good\n", domain="shop2", **known)
    assert (found.labels, found.domains) == (["Good"], ["shop2"])
    with pytest.raises(UserError, match=r"--as-domain phones.*--as-is domains"):
        table("text,label\nx,good\n", domain="phone", **known)


def test_an_unused_text_column_is_named_and_can_be_joined(save, table):
    rows = ((f"my title {n}", "body", "Big Shop", n % 2) for n in range(24))
    path = save([("title", "text", "shop", "label"), *rows])
    assert "like text: 'title'; to join it, pass --text title --text text" in describe(table(path))
    found = table(path, flags="--text title text")
    assert found.texts[3] == "my title 3 body" and "like text" not in describe(found)
    assert [row.text for row in TableFile(path, Layout(trained=found.columns))] == found.texts
    for name in ("title", "text"):
        file = TableFile(save(f"id,{name}\n1,alone\n"), Layout(trained=found.columns))
        assert [row.text for row in file] == ["alone"] and "only a part" in file.notes()[0]


@pytest.mark.parametrize("other", ["shop", "prediction"])
def test_only_an_explanation_beside_predictions_is_taken_for_ours(save, table, other):
    rows = ((f"my reason {n}", "body", "Big Shop", n % 2) for n in range(24))
    said = describe(table(save([("explanation", "text", other, "label"), *rows])))
    assert ("like text: 'explanation'" in said) == (other == "shop")


@pytest.mark.parametrize("number", [2, 3])
def test_a_model_remembers_which_of_two_columns_with_one_name_it_read(save, table, number):
    found = table(path := save("text,Labels,Labels\nx,a,c\ny,b,d\n"), flags=f"--label {number}")
    again = TableFile(path, Layout(trained=found.columns))
    assert [row.label for row in again] == found.labels == [*("ab" if number == 2 else "cd")]


@pytest.mark.parametrize(
    "text, shown",
    [
        (
            "<html><style>p {margin:0}</style><p>Caf&eacute; <b>sh</b>ut</p><p>now</html>",
            "Café shut now",
        ),
        ("one<br />two", "one two"),
        ("a < b and c > d", None),
        ("why does <div> need a height, and what is </p>?", None),
        ("<p></p>", None),
    ],
)
def test_a_model_reads_the_text_of_a_row_that_is_html(table, text, shown):
    found = table([HEADER, (text, "a"), ("plain", "b")])
    assert (found.texts[0], found.as_written(0)) == (shown or text, text)
    older = Layout(trained={"text": "text"})
    assert table_from([text], ["a"], layout=older, known_labels=["a", "b"]).texts == [text]


@given(st.text("<>!-[]/pbr &#;", max_size=30))
def test_broken_html_is_no_error(text):
    assert plain_text(f"<p>{text}</p>").strip()


def test_a_pyarrow_table_or_a_dataset_is_a_frame():
    class Dataset(SimpleNamespace):  # as `datasets` has it
        column_names = property(lambda self: [*vars(self)])

        def __getitem__(self, name):
            return vars(self)[name]

    columns = {"id": [1, 2], "text": ["a", None], "domain": ["x", None]}
    for frame in (Dataset(**columns), pytest.importorskip("pyarrow").table(columns)):
        assert read_rows(frame)[:2] == (["a", ""], ["x", None])


PASSING = ["{} http://t.co/{:x}", "RT @user{1}: {0}", "@a{1} {0}", "{} #{}", "[T-{1}] {0}", "{} {}"]


@pytest.mark.parametrize("form", PASSING)
def test_near_copies_stay_on_one_side_of_a_split_and_of_every_fold(tickets, form):
    draw, texts = random.Random(0), [text for text, _ in tickets(40)]
    copies = [form.format(text, draw.randrange(10**4)) for text in texts * 3] + texts
    table = table_from(copies, [n % 2 for n in range(160)])
    splits = split_table(table, 0).splits
    for seen, scored in [(splits.seen, splits.test), *split_table(table, 0, 4).rounds]:
        assert len(scored) and not set(seen % 40) & set(scored % 40)


def test_different_texts_are_no_near_copies():
    texts = ["5 stars", "1 stars", "http://a.org", "http://b.org", "价格100元太贵", "价格100元便宜"]
    assert len(set(group_numbers(texts))) == len(texts)


def test_too_few_rows_give_no_test_rows(table, tickets):
    splits = split_table(table([HEADER, *tickets(15)]), 0).splits
    assert (len(splits.train), len(splits.dev), len(splits.test)) == (15, 0, 0)


@given(st.integers(0, 1000))
def test_rare_labels_fall_on_both_sides(seed):
    sets = np.random.RandomState(seed).rand(200, 6) < [0.5, 0.3, 0, 0, 0, 0]
    for label in range(2, 6):
        sets[range(label, 200, 70), label] = True
    splits = split_table(Table.of([f"text {'a' * n}" for n in range(200)], sets), seed).splits
    assert sets[splits.train].any(0).all() and sets[splits.test].any(0).all()


@pytest.mark.parametrize(
    "flags, columns",
    [
        ("--text a b", {"text": "a", "text2": "b"}),
        ("--text a --no-header --text 2 3", {"text": "a", "text2": "2", "text3": "3"}),
        ("--label a b --no-domain", {"label": "a", "label2": "b", "domain": ""}),
    ],
)
def test_a_flag_takes_several_columns(layout, flags, columns):
    assert layout(flags).columns == columns


@pytest.mark.parametrize("flag", ["--text a", "--label a b", "--multi-label", "--as-is labels"])
def test_a_file_after_a_flag_is_no_value_of_it(layout, flag):
    with pytest.raises(UserError, match=r"unrecognized arguments: t\.csv"):
        layout(f"{flag} t.csv")
