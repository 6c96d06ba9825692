"""What a column of labels means, to the command and to a caller in Python alike."""

import json
import random

import numpy as np
import pytest

from mdat.errors import UserError
from mdat.table.columns import Layout
from mdat.table.frames import table_from
from mdat.table.names import UNLABELLED, canonical
from mdat.table.rows import TableFile
from mdat.table.summary import describe

HEADER = "text", "label"


def labelled(labels):
    return [HEADER, *((f"some words {'ab' * n}", label) for n, label in enumerate(labels))]


def names_of(table):
    """Each row's label, or set of labels."""
    names, known = np.array(table.all_labels, object), table.label_of != UNLABELLED
    if table.label_sets is None:
        return [names[n] if has else None for n, has in zip(table.label_of, known, strict=True)]
    return [
        {*names[row]} if has else None for row, has in zip(table.label_sets, known, strict=True)
    ]


@pytest.fixture(params=["file", "python"])
def checked(request, table):
    """The table of some (text, label) rows, by either way in. A stop is a ValueError."""

    def checked(rows, as_is=False):
        if request.param == "python":
            return table_from(*zip(*rows, strict=True), layout=Layout(as_is=["labels"] * as_is))
        try:
            return table([HEADER, *rows], flags="--as-is labels" * as_is)
        except UserError as error:
            raise ValueError(str(error)) from None

    checked.insist = "--as-is labels" if request.param == "file" else "as_is='labels'"
    return checked


@pytest.mark.parametrize(
    "same, other",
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


def test_a_label_has_its_commonest_spelling(checked):
    rows = labelled(["Good.", "good", "good", "'good'", "GOOD ", "good+", "**bad**"])[1:]
    assert names_of(checked(rows)) == ["good"] * 5 + ["good+", "**bad**"]
    assert len(checked(rows, as_is=True).labels) == 5


@pytest.mark.parametrize("mark", ["-1", "None", "NA", "Not labeled", "-", "#N/A"])
def test_a_mark_for_no_label_is_no_class(checked, tickets, mark):
    draw = random.Random(1)
    rows = [(text, mark if draw.random() < 0.6 else label) for text, label in tickets(150)]
    found = checked(rows)
    assert names_of(found) == [None if label == mark else label for _, label in rows]
    assert any(f.fact.startswith("Read as no label") for f in found.findings)
    assert mark in checked(rows, as_is=True).labels


@pytest.mark.parametrize("names", ["none favour against", "-1 0 1", "NA EU APAC"])
def test_a_class_that_is_named_like_a_mark_is_a_class(checked, tickets, names):
    renamed = dict(zip(["billing", "login", "shipping"], names.split(), strict=True))
    assert checked([(t, renamed[label]) for t, label in tickets(60)]).labels == names.split()


@pytest.mark.parametrize("labels", ["-1 1", "-2 -1 0 1", "+ - 0", "none toxic"])
def test_some_labels_cannot_be_marks(checked, labels):
    assert checked(labelled(labels.split())[1:]).labels == labels.split()


def test_a_mark_that_the_texts_cannot_settle_stops(checked, tickets):
    with pytest.raises(ValueError, match=f"'None', on 3 rows.*unlabelled=.*{checked.insist}"):
        checked(tickets(60) + [(text, "None") for text, _ in tickets(3, 1)])


def test_a_mark_is_not_taken_for_a_class_because_a_domain_has_more_of_it(table, tickets):
    rows, draw = [("text", "label", "domain")], random.Random(1)
    for n, (text, label) in enumerate(tickets(300)):
        domain, share = (("bank", 0.1), ("hotel", 0.8))[n % 2]
        rows.append((f"{text} {domain}", "-1" if draw.random() < share else label, domain))
    assert "-1" not in table(rows).labels


def test_marks_are_remembered_for_prediction(save, table):
    path = save(labelled(["a", "b", "skip me", "-1.0"]))
    found = table(path, flags="--unlabelled=-1 --unlabelled 'Skip me'")
    again = TableFile(path, Layout(trained=found.columns))
    assert names_of(found) == [row.label for row in again] == ["a", "b", None, None]


@pytest.mark.parametrize("labels", ["0 .5 1.2 2 4.6", "2 2,2 4 4,2 2,4"])
def test_scores_are_no_classes(checked, labels):
    rows = labelled(labels.split() * 2)[1:]
    with pytest.raises(ValueError, match=f"scores.*{checked.insist}"):
        checked(rows)
    assert len(checked(rows, as_is=True).labels) == 5


def test_further_header_rows_stop(checked, tickets):
    rows = [("What went wrong?", "Which area?"), ('{"Id":"Q1"}', '{"Id":"Q2"}'), *tickets(30)]
    with pytest.raises(ValueError, match=f"Which area.*more of the header.*{checked.insist}"):
        checked(rows)


@pytest.mark.parametrize("spelling", ["LOGIN", " login ", "login."])
def test_first_rows_that_spell_their_label_otherwise_are_no_header(checked, tickets, spelling):
    rows = [("locked out", spelling), ("a late parcel", "Shipping"), *tickets(30)]
    assert sorted(checked(rows).labels) == ["billing", "login", "shipping"]


def test_a_second_header_in_each_of_several_files_stops(save, table, tickets):
    paths = [save([HEADER, ("Why?", "Which?"), *tickets(12, n)], f"{n}.csv") for n in range(3)]
    with pytest.raises(UserError, match=r"0\.csv, line 2.*--unlabelled='Which\?'"):
        table(*paths)
    assert len(table(*paths, flags="--unlabelled Which?").labels) == 3


def test_a_rare_class_elsewhere_is_only_advice(checked, tickets):
    (advice,) = [f for f in checked([*tickets(30), ("so", "Total")]).findings if f.advice]
    assert "'Total' (row 30)" in advice.fact or "line 32)" in advice.fact


def test_rejected_labels_do_not_train(table):
    rows = [
        ("a", "x", "accept"),
        ("b", "y", "accept"),
        ("c", "y", "Rejected"),
        ("d", "x", "ignore"),
    ]
    assert names_of(table([(*HEADER, "answer"), *rows])) == ["x", "y", None, None]
    rows = [(*HEADER, "status"), *rows]
    with pytest.raises(UserError, match=r"'status' rejects.*--verdict status.*--as-is labels"):
        table(rows)
    assert names_of(table(rows, flags="--verdict status")) == ["x", "y", None, None]
    assert names_of(table(rows, flags="--as-is labels")) == ["x", "y", "y", "x"]


def test_ids_are_no_labels_or_texts_but_one_row_a_class_is_a_table(table):
    rows = [("text", "label", "id"), *((f"row {n}", f"c{n}", f"R-{n}") for n in range(40))]
    assert len(table(rows).labels) == 40
    with pytest.raises(UserError, match="40 different values in 40 rows"):
        table(rows, flags="--label id")
    with pytest.raises(UserError, match=r"'text' holds ids.*--text text"):
        table([("other", "label", "text"), *rows[1:]])


def test_a_wrapped_label_is_unwrapped(table):
    cells = [{"a": 1.0, "b": 0.0}, {"a": False, "b": True}, {"a": 0}, {"choices": ["a"]}, ["b"], []]
    expected = ["a", "b", None, "a", "b", None]
    assert names_of(table(json.dumps([{"text": "t", "label": c} for c in cells]))) == expected
    for write in (json.dumps, repr):
        assert names_of(table(labelled(map(write, cells)))) == expected


def test_one_hot_labels_are_one_label_a_row(save, table):
    rows = [{"text": "t", "label": label} for label in ([1, 0, 0], [0, 0, 1], [0, 1, 0])]
    found = table(path := save(json.dumps(rows)))
    again = TableFile(path, Layout(trained=found.columns))
    assert names_of(found) == [row.label for row in again] == [0, 2, 1]


SEVERAL = [{"billing"}, {"on time"}, {"billing", "on time"}, set(), None]


@pytest.mark.parametrize(
    "joined",
    [
        *(f"billing{joint}on time" for joint in ("|", "#", "; ", ",", "\n")),
        *("{billing,on time}", "['billing', 'on time']", '{"choices": ["Billing", "on time"]}'),
    ],
)
def test_a_cell_that_lists_labels_needs_no_flag(checked, joined):
    assert names_of(checked(labelled(["billing", "on time", joined, "[]", ""])[1:])) == SEVERAL


def test_other_forms_of_several_labels(table):
    lists = [row if row is None else sorted(row) for row in SEVERAL]
    assert names_of(table(json.dumps([{"text": "t", "labels": row} for row in lists]))) == SEVERAL
    columns = "text,billing,on time\na,1,0\nb,0,TRUE\nc,1.0,1\nd,0,0\ne,,\n"
    assert names_of(table(columns, flags="--label billing 'on time'")) == SEVERAL
    assert names_of(table("text,label\nx,a|b\ny,\nz,a\nw,b", flags="--empty-is-none"))[1] == set()
    assert names_of(table("__label__a x\n__label__a y __label__b\n")) == [{"a"}, {"a", "b"}]
    with pytest.raises(UserError, match="0 and 1, and not 'often'"):
        table(columns + "f,often,0", flags="--label billing 'on time'")


@pytest.mark.parametrize("joint", [" ", "/", " & ", " and "])
def test_a_label_that_may_be_two_stops(table, joint):
    rows = labelled(["north", "east", f"north{joint}east"])
    with pytest.raises(UserError, match=r"--multi-label .*--as-is labels"):
        table(rows)
    assert len(table(rows, flags="--as-is labels").labels) == 3
    for flags in ("--multi-label", f"--multi-label '{joint}'"):
        assert names_of(table(rows, flags=flags))[2] == {"north", "east"}


@pytest.mark.parametrize(
    "labels",
    [
        "a b a+b a_b a-b",
        "c c# c++",
        "FOOD#PRICE BAR#PRICE",
        "Home Home|Lamps Toys|Lamps",
        "1 2 1.2",
    ],
)
def test_a_label_that_only_resembles_two_is_one(checked, labels):
    assert names_of(checked(labelled(labels.split())[1:])) == labels.split()


def test_a_row_for_each_label_stops_and_then_joins(checked, table, tickets):
    rows = [*tickets(30), *((text, "urgent") for text, _ in tickets(15))]
    with pytest.raises(ValueError, match=f"15 of the 30 .*multi.label.*{checked.insist}"):
        checked(rows)
    found = table([HEADER, *rows], flags="--multi-label")
    assert names_of(found)[14:16] == [{"shipping", "urgent"}, {"billing"}] and len(found) == 30
    assert checked(rows + tickets(15)).label_sets is None  # a label that is repeated is a vote


@pytest.mark.parametrize("form", [list, set, "matrix"])
def test_python_gives_several_labels_as_lists_sets_or_a_matrix(form):
    rows = [[1], [0, 2], []]
    y = np.array([[0, 1, 0], [1, 0, 1], [0, 0, 0]]) if form == "matrix" else [*map(form, rows)]
    found = table_from(["a", "b", "c"], y)
    assert names_of(found) == [*map(set, rows)] and (form != "matrix" or found.labels == [0, 1, 2])


def test_classes_need_no_row_and_rows_no_label(save, table):
    classes = save("Label,Description\ncard_arrival,Where is my card?\nlost_card,\n", "classes.csv")
    for found in (table(classes=classes), table("text\nhello\n", classes=classes)):
        assert found.labels == ["card_arrival", "lost_card"] and not len(found.splits.train)
        assert found.descriptions == {"card_arrival": "Where is my card?"}
        assert "lost_card" in describe(found)
    found = table(labelled(["Lost_Card", "other"]), classes=classes)
    assert found.labels[2:] == ["other"] and found.label_of.tolist() == [1, 2]
    found = table_from(["hello"], None, classes={"a": "the first", "b": ""})
    assert (found.labels, found.descriptions) == (["a", "b"], {"a": "the first"})
    with pytest.raises(UserError, match="each class one row"):
        table(classes=save("label\na\nA\n"))
