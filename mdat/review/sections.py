"""The parts of a report that judge a model's answers: scores, confusions and confidence."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from mdat.review import charts, measures
from mdat.review.markup import Markup, counted, join, note, percent, quoted, table, tag
from mdat.review.measures import Answers, Estimate
from mdat.review.page import Section

SCORES = {"accuracy": "Accuracy", "macro_f1": "Macro-F1"}
FEW_ROWS = 200  # below this many scored rows, the page warns
MATRIX = 16  # classes, at most, in the grid of confusions
LISTED = 15  # confusions, and mistakes
LINES = 5000  # about the most, in all the domains' tables of classes
THRESHOLDS = 0, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99


class Baselines(NamedTuple):
    guesses: Mapping[str, np.ndarray]  # by the baseline's name
    best: Mapping[str, str]  # for each of SCORES, that name
    description: str


def interval(found: Estimate, sign: str = "") -> str:
    """A bootstrap of rows that are all alike has no width, and so says nothing."""
    wide = found.high - found.low > 1e-6
    return f"{percent(found.low, sign)} to {percent(found.high, sign)}" if wide else ""


def with_interval(found: Estimate) -> Markup:
    return join(percent(found.value), tag("span", "interval", interval(found)))


def scores(answers: Answers, baselines: Baselines | None) -> Section:
    guesses = {"mdat": answers.guess, **(baselines.guesses if baselines else {})}
    draws = dict(zip(guesses, measures.resampled(answers, [*guesses.values()]), strict=True))
    found = {
        name: (
            measures.accuracy(guess == answers.truth, answers.domain),
            measures.spread(draws[name][1]),
        )
        for name, guess in guesses.items()
    }
    cards = []
    for number, (score, title) in enumerate(SCORES.items()):
        ours, verdict = found["mdat"][number], None
        if baselines:
            peer = baselines.best[score]
            gap = measures.spread(draws["mdat"][number] - draws[peer][number])
            verdict = _verdict(gap, found[peer][number].value)
        figure = tag("p", "figure", with_interval(ours))
        cards.append(tag("div", "card", tag("h3", "", title), figure, verdict))
    several, rows = len(answers.by_domain()) > 1, len(answers.truth)
    body = [tag("div", "pair", cards)]
    if rows < FEW_ROWS:
        cure = "Label more, or train with --cross-validate 5, which scores every labelled row."
        body.append(tag("p", "callout", f"Only {counted(rows, 'row')} stand behind these. {cure}"))
    body.append(note(f"In percent{', as means over the domains' * several}, with 95% intervals."))
    if several:
        peers = baselines and baselines.guesses[baselines.best["accuracy"]]
        body.append(_domain_scores(answers, peers))
    if baselines:
        lines = [[name, *map(with_interval, pair)] for name, pair in found.items()]
        each = table(["Model", *SCORES.values()], lines, "tii")
        about = f"They are {baselines.description}. The best is chosen on these very rows."
        body.append(tag("details", "", tag("summary", "", "All four baselines"), note(about), each))
    return Section("Scores", "Scores", join(body))


def _verdict(gap: Estimate, theirs: float) -> Markup:
    style = "good" if gap.low > 0 else "bad" if gap.high < 0 else ""
    side = f"{percent(abs(gap.value))} {'ahead of' if gap.value > 0 else 'behind'}"
    words = side if round(gap.value, 1) else "Level with"
    doubt = f"{'More than' if style else 'Within'} chance: the gap is {interval(gap, '+')}."
    claim = tag("strong", style, words), f" the best baseline, at {percent(theirs)}"
    return join(tag("p", "", claim), note(doubt) if interval(gap) else None)


def _domain_scores(answers: Answers, peers: np.ndarray | None) -> Markup:
    found = []
    for domain, rows in answers.by_domain().items():
        truth, guess = answers.truth[rows], answers.guess[rows]
        each = measures.class_scores(truth, guess, len(answers.labels))
        ours = measures.wilson(np.mean(truth == guess), len(rows))
        theirs = np.nan if peers is None else 100 * np.mean(peers[rows] == truth)
        found.append((ours, theirs, each.f1[each.rows > 0].mean(), len(rows), domain))
    floor = charts.floor_below(np.nanmin([(ours.low, theirs) for ours, theirs, *_ in found]))
    lines = [
        [
            *(quoted(answers.domains[domain]), f"{rows:,}", percent(f1), with_interval(ours)),
            *[percent(theirs)] * (peers is not None),
            charts.strip(floor, ours, theirs=theirs, ours=ours.value),
        ]
        for ours, theirs, f1, rows, domain in sorted(found, key=lambda line: line[0])
    ]
    head = ["Domain, worst first", "Rows", "Macro-F1", charts.key("ours", "Accuracy")]
    head += [charts.key("theirs", "Baseline")] * (peers is not None)
    return table([*head, charts.scale(floor)], lines, "tnni" + "n" * (peers is not None) + "g")


def details(answers: Answers) -> list[Section]:
    return [section(answers) for section in (classes, confusions, confidence, mistakes)]


def classes(answers: Answers) -> Section:
    about = (
        "Precision is the share of a class's predictions that are right, and recall the share of "
        "its rows that are found."
    )
    body, by_domain = [note(about), _class_table(answers, slice(None))], answers.by_domain()
    if len(by_domain) > 1:
        most = max(LINES // len(by_domain), 5)
        each = [
            tag(
                "details",
                "",
                tag("summary", "", quoted(answers.domains[domain])),
                _class_table(answers, rows, most),
            )
            for domain, rows in by_domain.items()
        ]
        body += [tag("h3", "", "In each domain"), tag("div", "long", each, tabindex=0)]
    return Section("Classes", "Precision and recall", join(body))


def _class_table(answers: Answers, rows: np.ndarray | slice, most: int | None = None) -> Markup:
    found = measures.class_scores(answers.truth[rows], answers.guess[rows], len(answers.labels))
    shown = np.flatnonzero(found.rows + found.predicted)
    shown = shown[np.lexsort((found.f1[shown], found.rows[shown] == 0))]
    lines = [
        [quoted(answers.labels[n]), *(f"{count[n]:,}" for count in found[:2])]
        + [percent(share[n]) for share in found[2:]]
        + [charts.strip(0, theirs=found.precision[n], ours=found.recall[n])] * (most is None)
        for n in shown[:most]
    ]
    head = ["Class, worst first", "Rows", "Predicted", "Precision", "Recall", "F1"]
    if most is None:
        head[3:5] = charts.key("theirs", "Precision"), charts.key("ours", "Recall")
        return table([*head, charts.scale(0)], lines, "tnnnnng")
    left = len(shown) - len(lines)
    return join(table(head, lines, "tnnnnn"), note(f"And {left} more.") if left else None)


def confusions(answers: Answers) -> Section:
    size, wrong = len(answers.labels), np.flatnonzero(~answers.right)
    wrong = wrong[np.argsort(-answers.confidence[wrong], kind="stable")]
    pairs = answers.truth[wrong] * size + answers.guess[wrong]
    pairs, first, counts = np.unique(pairs, return_index=True, return_counts=True)
    sizes, lines = np.bincount(answers.truth), []
    for n in np.argsort(-counts, kind="stable")[:LISTED]:
        truth, guess = divmod(pairs[n], size)
        named = quoted(answers.labels[truth]), quoted(answers.labels[guess])
        example = quoted(answers.texts[wrong[first[n]]], 140)
        lines.append([*named, f"{counts[n]:,} of {sizes[truth]:,}", example])
    present = np.union1d(answers.truth, answers.guess)
    body = [_matrix(answers, present)] if len(present) <= MATRIX else []
    if lines:
        about = f"{counted(len(wrong), 'mistake')}, of {counted(len(pairs), 'kind')}."
        body.append(note(about, f" These are the {LISTED} commonest." * (len(pairs) > LISTED)))
        body.append(table(["Label", "Taken for", "Rows", "For example"], lines, "ttnw"))
    return Section("Confusions", "What is taken for what", join(body or note("Nothing.")))


def _matrix(answers: Answers, present: np.ndarray) -> Markup:
    """Many columns are numbered, as their names would not fit."""
    numbered, lines = len(present) > 6, []
    for number, label in enumerate(present, 1):
        counts = np.bincount(answers.guess[answers.truth == label], minlength=len(answers.labels))
        cells = [tag("th", "", quoted(answers.labels[label], 36), f" {number}" * numbered)]
        for other, count in zip(present, counts[present], strict=True):
            shade = int(np.ceil(4 * count / max(counts.sum(), 1)))
            cells.append(tag("td", f"{'hit' if other == label else 'miss'} s{shade}", count or "·"))
        lines.append(tag("tr", "", cells))
    names = [n if numbered else quoted(answers.labels[v], 16) for n, v in enumerate(present, 1)]
    head = tag("tr", "", (tag("th", "", name) for name in ["Label ↓  Prediction →", *names]))
    return tag(
        "div", "table", tag("table", "matrix" + " named" * (not numbered), head, lines), tabindex=0
    )


def confidence(answers: Answers) -> Section:
    bins, lines = measures.reliability(answers), []
    error = sum(abs(sure - right.value) * rows for sure, right, rows in bins) / len(answers.truth)
    for least in THRESHOLDS:
        right = answers.right[answers.confidence >= least]
        if len(right) and (least == 0 or len(right) < len(answers.truth)):
            share = percent(100 * len(right) / len(answers.truth))
            found = with_interval(measures.wilson(right.mean(), len(right)))
            lines.append([f"{least:g}", share, found, f"{np.sum(~right):,}"])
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
    head = [tag("code", "", "predict.py --min-confidence"), "Answered, %", "Right, %", "Mistakes"]
    return Section("Confidence", "When to trust it", join(plots, table(head, lines, "tnin")))


def mistakes(answers: Answers) -> Section:
    wrong, several, lines = np.flatnonzero(~answers.right), len(answers.domains) > 1, []
    for row in wrong[np.argsort(-answers.confidence[wrong], kind="stable")[:LISTED]]:
        origin = [answers.domains[answers.domain[row]] * several, answers.places[row]]
        source = tag("span", "source", [quoted(part) for part in origin if part])
        named = (quoted(answers.labels[column[row]]) for column in (answers.truth, answers.guess))
        sure = percent(100 * float(answers.confidence[row]))
        lines.append([join(quoted(answers.texts[row], 400), source), *named, sure])
    about = note(
        "Often it is the label that is wrong. ",
        tag("code", "", "train.py --suspects FILE"),
        " lists such rows from the whole table.",
    )
    listed = table(["Text", "Label", "Prediction", "Confidence"], lines, "wttn")
    return Section(
        "Mistakes", "The surest mistakes", join(about, listed) if lines else note("None.")
    )
