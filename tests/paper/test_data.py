from collections import Counter

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mdat import data
from mdat.errors import UserError
from mdat.paper import generated
from mdat.paper.formats import read_labelled_text, read_svmlight, read_text
from mdat.rows import Rows


def numbered(first, count):
    """Rows that hold nothing but their own number."""
    rows = Rows.from_lists([[first + i] for i in range(count)], [[1]] * count)
    return data.Split(rows, rows.ids % 2)


def numbers(part):
    return set((part.rows if isinstance(part, data.Split) else part).ids.tolist())


CPU = torch.device("cpu")
REVIEWS = data.AmazonReviews(
    labelled={"a": numbered(0, 50), "b": numbered(100, 50)},
    large={"a": numbered(1000, 30), "b": numbered(1100, 7)},
    features=2000,
    vocabulary=[],
)


@given(st.lists(st.lists(st.integers(0, 9), max_size=5), min_size=1), st.data())
def test_rows_are_taken_cut_and_joined_like_lists(lists, draw):
    def unpack(rows):
        return [part.tolist() for part in rows.ids.split(rows.lengths.tolist())]

    rows = Rows.from_lists(lists)
    index = draw.draw(st.lists(st.integers(0, len(lists) - 1), min_size=1))
    assert unpack(rows.take(np.array(index))) == [lists[i] for i in index]
    assert unpack(Rows.join([rows.span(index[0], 99), rows])) == lists[index[0] : 99] + lists


def test_folds_are_disjoint_and_each_row_is_tested_once():
    tested = []
    for k in range(5):
        fold = REVIEWS.fold(k)
        train, dev, test = (numbers(part["a"]) for part in (fold.train, fold.dev, fold.test))
        assert (len(train), len(dev), len(test), len(train | dev | test)) == (30, 10, 10, 50)
        assert test == numbers(REVIEWS.fold((k + 1) % 5).dev["a"])
        assert not numbers(fold.corpus()) & (dev | test)
        tested += test
    assert sorted(tested) == list(range(50))


def test_a_target_gives_its_small_file_without_labels_and_is_tested_on_its_large_one():
    dataset = REVIEWS.adaptation("b")
    assert list(dataset.train) == list(dataset.dev) == ["a"]
    assert (len(dataset.train["a"].rows), len(dataset.dev["a"].rows)) == (40, 10)
    assert numbers(dataset.pool("b")) == set(range(100, 150))
    assert numbers(dataset.test["b"]) == set(range(1100, 1107))
    assert not numbers(dataset.corpus()) & (numbers(dataset.dev["a"]) | numbers(dataset.test["b"]))


def test_a_batch_has_labelled_then_unlabelled_rows_of_each_domain():
    dataset = REVIEWS.adaptation("b")
    epoch = list(data.Batches(dataset, 8, 0, CPU)(range(dataset.steps_per_epoch(8))))
    for batch in epoch:
        assert batch.sizes == {"a": 16, "b": 8}
        assert batch.domains.tolist() == [0] * 16 + [1] * 8
        assert batch.labels.tolist() == (batch.rows.ids[:8] % 2).tolist() + [-100] * 16
        assert set(batch.rows.ids[8:16].tolist()) <= numbers(dataset.pool("a"))
        assert set(batch.rows.ids[16:].tolist()) <= numbers(dataset.pool("b"))
    seen = Counter(i for batch in epoch for i in batch.rows.ids[:8].tolist())
    assert seen == Counter(numbers(dataset.train["a"]))


@given(st.integers(0, 8), st.integers(1, 40))
def test_batches_depend_on_the_seed_and_the_step_alone(start, size):
    def ids(seed, steps):
        return [b.rows.ids.tolist() for b in data.Batches(REVIEWS.fold(0), size, seed, CPU)(steps)]

    assert ids(1, range(start, 12)) == ids(1, range(12))[start:] != ids(2, range(start, 12))


def test_fdu_keeps_development_and_test_text_out_of_the_vocabulary(tmp_path):
    (tmp_path / "fdu-mtl").mkdir()
    files = {
        "train": "1\tGood good GOOD rare\n0\t\n" + "0\tdevword good\n" * 200,
        "test": "1\tGood good GOOD rare\n0\ttestword testword testword\n1\tdevword good\n",
        "unlabel": "plain plain plain plain\n",
    }
    for part, text in files.items():
        (tmp_path / "fdu-mtl" / f"MR.task.{part}").write_text(text)
    dataset = data.load_fdu(["MR"], tmp_path)
    assert dataset.vocabulary == ["", "plain", "good"]
    assert dataset.corpus().ids.tolist() == [2, 2, 2, 0, 1, 1, 1, 1]
    assert dataset.train["MR"].rows.lengths.tolist() == [4, 0]
    assert len(dataset.dev["MR"].rows) == 200
    assert dataset.test["MR"].unrepeated.tolist() == [False, True, True]


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text,
        lambda text: text.replace(b"\n", b"\r\n"),
        lambda text: b"\xef\xbb\xbf" + text,
        lambda text: text.replace(b"\n", b" \n\n"),
        lambda text: text.rstrip(b"\n"),
    ],
    ids=["clean", "crlf", "bom", "blank lines", "no last newline"],
)
def test_files_read_the_same_however_they_were_saved(tmp_path, save):
    path = tmp_path / "file"
    path.write_bytes(save(b"1\tcaf\xe9 \x85 fine\n0\t\n"))
    assert read_labelled_text(path) == (["caf\xe9 \x85 fine", ""], [1, 0])
    path.write_bytes(save(b"a \x85 b\nc\n"))
    assert [text.split() for text in read_text(path)] == [["a", "b"], ["c"]]
    path.write_bytes(save(b"+1 0:2 9:1\n-1\n"))
    rows, labels = read_svmlight(path, 10)
    assert (rows.ids.tolist(), rows.counts.tolist()) == ([0, 9], [2, 1])
    assert (rows.lengths.tolist(), labels) == ([2, 0], [1, 0])


@pytest.mark.parametrize("line", ["2 1:1", "1 10:1", "1 -1:1", "1 1:", "1 1.5:1", "1 1:nan", "a"])
def test_a_bad_line_of_counts_is_named(tmp_path, line):
    (tmp_path / "f").write_text(f"1 0:1\n\n{line}\n")
    with pytest.raises(UserError, match="f, line 3: expected"):
        read_svmlight(tmp_path / "f", 10)


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"1\tok\ngood\tno\n", "line 2"), (b"", "0 rows"), ("1\tok".encode("utf-16"), "UTF-16")],
)
def test_a_bad_text_file_gets_its_cause(tmp_path, content, cause):
    (tmp_path / "f").write_bytes(content)
    with pytest.raises(UserError, match=cause):
        read_labelled_text(tmp_path / "f")


def test_runs_fast_praises_a_phone_and_damns_a_battery():
    def praise(domain):
        pairs = zip(*generated.reviews(domain, "train"), strict=True)
        return np.mean([label for text, label in pairs if "runs fast" in text])

    assert praise("phones") > 0.9 and praise("batteries") < 0.1
    assert generated.reviews("cars", "test") == generated.reviews("cars", "test")


@pytest.mark.slow
def test_the_real_amazon_files(real_data, capsys):
    reviews = data.load_amazon(data.AMAZON_DOMAINS, real_data)
    assert capsys.readouterr().err == ""  # every checksum matched
    assert [len(split.rows) for split in reviews.large.values()] == [4465, 3586, 5681, 5945]
    assert [int(split.labels.sum()) for split in reviews.labelled.values()] == [1000] * 4
    assert (reviews.large["electronics"].rows.lengths == 0).sum() == 3
    assert reviews.fold(0).steps_per_epoch(8) == 150


@pytest.mark.slow
def test_the_real_fdu_files(real_data, capsys):
    dataset = data.load_fdu(data.FDU_DOMAINS, real_data)
    assert capsys.readouterr().err == ""
    sizes = {domain: len(split.rows) for domain, split in dataset.train.items()}
    fewer = dict(electronics=1398, camera_photo=1397, baby=1300, magazines=1370, software=1315)
    assert sizes == dict.fromkeys(data.FDU_DOMAINS, 1400) | fewer  # the paper's Table 4
    assert sum(len(rows) for rows in dataset.unlabelled.values()) == 15 * 2000 + 475
    unrepeated = torch.cat([split.unrepeated for split in dataset.test.values()])
    assert (len(unrepeated), int((~unrepeated).sum())) == (6400, 508)
    assert dataset.steps_per_epoch(8) == 175
