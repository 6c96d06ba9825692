"""The parts of a report that judge a model's answers: scores, confusions and confidence."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from mdat.report import charts, confusion, measures
from mdat.report.markup import (
    Column,
    Markup,
    counted,
    join,
    named,
    note,
    percent,
    quoted,
    share,
    table,
    table_of,
    tag,
)
from mdat.report.measures import Answers, ClassScores, Estimate
from mdat.report.page import Section
from mdat.report.scores import Lead, paired_lead

SCORES = {"accuracy": "Accuracy", "macro_f1": "Macro-F1"}
FEW_ROWS = 200  # below this many scored rows, the page warns
MATRIX = 16  # classes, at most, in the grid of confusions
LISTED = 15  # confusions, mistakes, and weak classes with an example
LINES = 5000  # about the most, in all the domains' tables of classes
THRESHOLDS = 0, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99


class Baselines(NamedTuple):
    guesses: Mapping[str, np.ndarray]  # by the baseline's name
    best: Mapping[str, str]  # for each of SCORES, that name
    description: str


class DomainScores(NamedTuple):
    accuracy: Estimate
    baseline: float  # its accuracy, or NaN
    macro_f1: float
    rows: int
    name: str


def interval(found: Estimate | Lead, sign: str = "") -> str:
    """Of a percentage or, with the sign "+", of a difference. One of no width says nothing."""
    if found.high - found.low <= 1e-6:
        return ""
    if sign:
        return f"{percent(found.low, sign)} to {percent(found.high, sign)}"
    return f"{share(max(found.low, 0))} to {share(min(found.high, 100))}"


def with_interval(found: Estimate) -> Markup:
    return join(share(found.value), tag("span", "interval", interval(found)))


def scores(answers: Answers, baselines: Baselines | None) -> Section:
    guesses = {"mdat": answers.guess, **(baselines.guesses if baselines else {})}
    found = {}
    for name, draws in zip(guesses, measures.resampled(answers, [*guesses.values()]), strict=True):
        accuracy = measures.accuracy(guesses[name] == answers.truth, answers.domain)
        found[name] = {"accuracy": accuracy, "macro_f1": measures.spread(draws[1])}
    body = [tag("div", "pair", (_card(score, found, answers, baselines) for score in SCORES))]
    if (rows := len(answers.truth)) < FEW_ROWS:
        cure = "Label more. If only a tenth was scored, --cross-validate 5 scores every row."
        body.append(tag("p", "callout", f"Only {counted(rows, 'row')} stand behind these. {cure}"))
    body.append(_terms(baselines))
    if np.ptp(answers.domain):
        peers = baselines.guesses[baselines.best["accuracy"]] if baselines else None
        body.append(_domain_table(answers, peers))
    if baselines:
        lines = [[name, *map(with_interval, each.values())] for name, each in found.items()]
        listed = table(["Model", *SCORES.values()], lines, "tii")
        body.append(tag("details", "", tag("summary", "", "All four baselines"), listed))
    return Section("Scores", "Scores", join(body))


def _card(
    score: str,
    found: Mapping[str, Mapping[str, Estimate]],
    answers: Answers,
    baselines: Baselines | None,
) -> Markup:
    """`found` has each model's scores. The mean over domains and the pooled score can be far
    apart, and the commands print both, so each goes by its name."""
    title, pooled, verdict = SCORES[score], None, None
    if np.ptp(answers.domain):
        title += ", mean over domains"
        together = _own_scores(answers, slice(None))[score]
        pooled = tag("p", "faint", f"Over all rows together: {share(together)}")
    if baselines:
        peer = baselines.best[score]
        guesses = answers.guess, baselines.guesses[peer]
        lead = paired_lead(answers.truth, *guesses, answers.domain)[score]
        verdict = _verdict(lead, found[peer][score].value)
    figure = tag("p", "figure", with_interval(found["mdat"][score]))
    return tag("div", "card", tag("h3", "", title), figure, pooled, verdict)


def _verdict(lead: Lead, theirs: float) -> Markup:
    baseline = f" the best baseline, at {share(theirs)}"
    if not lead.clear:
        claim = tag("strong", "", "No clear difference"), " from"
    elif lead.value > 0:
        claim = tag("strong", "good", f"{percent(lead.value)} points ahead"), " of"
    else:
        claim = tag("strong", "bad", f"{percent(-lead.value)} points behind"), ""
    gap = f"The gap is {percent(lead.value, '+')} points ({interval(lead, '+')})."
    return join(tag("p", "", claim, baseline), note(gap) if interval(lead) else None)


def _terms(baselines: Baselines | None) -> Markup:
    terms = [
        tag("b", "", "Macro-F1"),
        " averages the classes' F1 scores, so a rare class counts as much as a common one. ",
    ]
    if baselines:
        about = f" is {baselines.description}: the best of four variants on these very rows. "
        terms += ["The ", tag("b", "", "baseline"), about]
    return note(terms, "Ranges are 95% intervals.")


def _own_scores(answers: Answers, rows: np.ndarray | slice) -> dict[str, float]:
    """Each of SCORES on some rows, over the classes that they have."""
    truth, guess = answers.truth[rows], answers.guess[rows]
    each = measures.class_scores(truth, guess, len(answers.labels))
    return {"accuracy": 100 * np.mean(truth == guess), "macro_f1": each.f1[each.rows > 0].mean()}


def _domain_table(answers: Answers, peers: np.ndarray | None) -> Markup:
    found = []
    for domain, rows in answers.by_domain().items():
        own = _own_scores(answers, rows)
        ours = measures.wilson(own["accuracy"] / 100, len(rows))
        theirs = np.nan if peers is None else 100 * np.mean(peers[rows] == answers.truth[rows])
        name = answers.domains[domain]
        found.append(DomainScores(ours, theirs, own["macro_f1"], len(rows), name))
    found.sort(key=lambda one: one.accuracy)
    floor = charts.floor_below(np.nanmin([(one.accuracy.low, one.baseline) for one in found]))
    columns = [
        Column("Domain, worst first", "r", [named(one.name) for one in found]),
        Column("Rows", "n", [f"{one.rows:,}" for one in found]),
        Column(charts.key("ours", "Accuracy"), "i", [with_interval(one.accuracy) for one in found]),
    ]
    if peers is not None:
        heading = charts.key("theirs", "Baseline")
        columns.append(Column(heading, "n", [share(one.baseline) for one in found]))
    columns.append(Column("Macro-F1", "n", [share(one.macro_f1) for one in found]))
    strips = [
        charts.strip(floor, one.accuracy, theirs=one.baseline, ours=one.accuracy.value)
        for one in found
    ]
    return table_of([*columns, Column(charts.scale(floor), "g", strips)])


def details(answers: Answers) -> list[Section]:
    return [section(answers) for section in (classes, confusions, confidence, mistakes)]


def classes(answers: Answers) -> Section:
    about = (
        "Precision is the share of a class's predictions that are right, and recall the share of "
        "its rows that are found. F1 is their harmonic mean."
    )
    body, by_domain = [note(about), _all_classes(answers)], answers.by_domain()
    if len(by_domain) > 1:
        most = max(LINES // len(by_domain), 5)
        each = [
            tag(
                "details",
                "",
                tag("summary", "", named(answers.domains[domain])),
                _classes_of_domain(answers, rows, most),
            )
            for domain, rows in by_domain.items()
        ]
        body += [tag("h3", "", "In each domain"), tag("div", "long", each, tabindex=0)]
    return Section("Classes", "Precision and recall", join(body))


def _all_classes(answers: Answers) -> Markup:
    found = measures.class_scores(answers.truth, answers.guess, len(answers.labels))
    shown, kinds = _worst_first(found), confusion.commonest(answers)
    names = [named(answers.labels[label]) for label in shown]
    if len(shown) > 2:  # of two classes, each can only be taken for the other
        for rank, label in enumerate(shown[:LISTED]):
            names[rank] = join(names[rank], confusion.remark(label, kinds, answers.labels))
    strips = [charts.strip(0, theirs=found.precision[n], ours=found.recall[n]) for n in shown]
    headings = charts.key("theirs", "Precision"), charts.key("ours", "Recall")
    columns = _class_columns(found, shown, names, *headings)
    return table_of([*columns, Column(charts.scale(0), "g", strips)])


def _classes_of_domain(answers: Answers, rows: np.ndarray, most: int) -> Markup:
    found = measures.class_scores(answers.truth[rows], answers.guess[rows], len(answers.labels))
    shown, left = np.split(_worst_first(found), [most])
    names = [named(answers.labels[label]) for label in shown]
    listed = table_of(_class_columns(found, shown, names, "Precision", "Recall"))
    return join(listed, note(f"The worst {most} of {most + len(left)}.") if len(left) else None)


def _worst_first(found: ClassScores) -> np.ndarray:
    """The classes that have rows, by F1; then those that are only predicted."""
    shown = np.flatnonzero(found.rows + found.predicted)
    return shown[np.lexsort((found.f1[shown], found.rows[shown] == 0))]


def _class_columns(
    found: ClassScores, shown: np.ndarray, names: list[Markup], precision: str, recall: str
) -> list[Column]:
    return [
        Column("Class, worst first", "r", names),
        Column("Rows", "n", [f"{count:,}" for count in found.rows[shown]]),
        Column("Predicted", "n", [f"{count:,}" for count in found.predicted[shown]]),
        Column(precision, "n", [*map(share, found.precision[shown])]),
        Column(recall, "n", [*map(share, found.recall[shown])]),
        Column("F1", "n", [*map(share, found.f1[shown])]),
    ]


def confusions(answers: Answers) -> Section:
    kinds, sizes, lines = confusion.commonest(answers), np.bincount(answers.truth), []
    for kind in kinds[:LISTED]:
        pair = named(answers.labels[kind.truth]), named(answers.labels[kind.guess])
        example = quoted(kind.example, confusion.EXAMPLE)
        lines.append([*pair, f"{kind.rows:,} of {sizes[kind.truth]:,}", example])
    present = np.union1d(answers.truth, answers.guess)
    body = [confusion.matrix(answers, present)] if len(present) <= MATRIX else []
    if lines:
        about = f"{counted(np.sum(~answers.right), 'mistake')}, of {counted(len(kinds), 'kind')}."
        if len(kinds) > LISTED:
            about += f" These are the {LISTED} commonest."
        body += [note(about), table(["Label", "Taken for", "Rows", "For example"], lines, "ttnw")]
    return Section("Confusions", "What is taken for what", join(body or note("Nothing.")))


def confidence(answers: Answers) -> Section:
    bins, lines = measures.reliability(answers), []
    error = sum(abs(sure - right.value) * rows for sure, right, rows in bins) / len(answers.truth)
    for least in THRESHOLDS:
        right = answers.right[answers.confidence >= least]
        if len(right) and (least == 0 or len(right) < len(answers.truth)):
            answered = share(100 * len(right) / len(answers.truth))
            found = with_interval(measures.wilson(right.mean(), len(right)))
            lines.append([f"{least:g}", answered, found, f"{np.sum(~right):,}"])
    calibration = (
        tag("h3", "", "Calibration"),
        charts.reliability(bins),
        note(
            f"Confidence is off by {percent(error)} points on average. Below the diagonal, the "
            "model is too sure. A larger dot has more rows."
        ),
    )
    coverage = (
        tag("h3", "", "Accuracy against coverage"),
        charts.coverage(*measures.coverage(answers)),
        note(
            "What is gained by leaving the least sure rows to a person. Here all rows count alike."
        ),
    )
    plots = tag("div", "pair", (tag("div", "", part) for part in (calibration, coverage)))
    head = ["Threshold", "Answered", "Right", "Mistakes"]
    thresholds = (
        tag("h3", "", "What to expect on new rows of these domains"),
        note(
            tag("code", "", "predict.py --min-confidence"),
            " sets the threshold. On another domain, or other shares of the classes, the same "
            "threshold may let more mistakes through.",
        ),
        table(head, lines, "tnin"),
    )
    return Section("Confidence", "When to trust it", join(plots, thresholds))


def mistakes(answers: Answers) -> Section:
    lines = []
    for row in confusion.surest_mistakes(answers)[:LISTED]:
        origin = [answers.places[row]]
        if len(answers.domains) > 1:
            origin.insert(0, answers.domains[answers.domain[row]])
        source = tag("span", "source origin", [named(part) for part in origin if part])
        pair = (named(answers.labels[column[row]]) for column in (answers.truth, answers.guess))
        sure = share(100 * float(answers.confidence[row]))
        lines.append([join(quoted(answers.texts[row], 400), source), *pair, sure])
    about = note(
        "Often it is the label that is wrong. ",
        tag("code", "", "train.py --suspects FILE"),
        " lists such rows from the whole table.",
    )
    listed = table(["Text", "Label", "Prediction", "Confidence"], lines, "wttn")
    return Section(
        "Mistakes", "The surest mistakes", join(about, listed) if lines else note("None.")
    )
