"""A model's scores beside its baselines': as results.json holds them, and as they are printed."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from mdat.align import align
from mdat.model.decision import right

SCORES = "accuracy", "macro_f1", "micro_f1"  # with one label a row, the last is the first
Z = 1.96  # of a 95% interval
DRAWS = 500  # of the bootstrap, and of the permutation test
BINS = 10  # of confidence, of equal width
FEW_ROWS = 50
ONE_LABEL = {"accuracy": "accuracy", "macro_f1": "macro-F1"}  # each score's name for people
SEVERAL = {"micro_f1": "micro-F1", "macro_f1": "macro-F1", "accuracy": "exact match"}
BASELINE = {score: f"baseline_{score}" for score in SCORES} | {"accuracy": "baseline"}


class Estimate(NamedTuple):
    value: float  # in percent
    low: float  # the ends of its 95% interval
    high: float


class Lead(Estimate):
    """One model's score less another's, in points."""

    @property
    def clear(self) -> bool:
        """Whether it is more than chance would explain."""
        return self.low > 1e-9 or self.high < -1e-9

    def as_gain(self) -> str:
        """Of an update."""
        interval = f"95% interval {self.low:+.1f} to {self.high:+.1f}"
        said = f"The gain is {self.value:+.1f} points ({interval})"
        return f"{said}." if self.clear else f"{said}, which is no clear difference."


def widened(guess: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """With a column for each label that only the scored rows have."""
    if guess.ndim == 1:
        return guess
    return np.pad(guess, [(0, 0), (0, truth.shape[1] - guess.shape[1])])


def mentions(truth: np.ndarray, guess: np.ndarray) -> tuple[np.ndarray, ...]:
    """For each label that a row has or is given: the row, the label, has it, is given it."""
    if truth.ndim > 1:
        rows, labels = np.nonzero(truth | (guess := widened(guess, truth)))
        return rows, labels, truth[rows, labels], guess[rows, labels]
    wrong = np.flatnonzero(truth != guess)
    rows, labels = np.append(np.arange(len(truth)), wrong), np.append(truth, guess[wrong])
    return rows, labels, truth[rows] == labels, guess[rows] == labels


def scorer(truth: np.ndarray, guess: np.ndarray, domain: np.ndarray) -> Callable:
    """A function from the rows' weights to (SCORES, domains that have rows), in percent."""
    rows, labels, has, given = mentions(truth, guess)
    labels, domain = (np.unique(column, return_inverse=True)[1] for column in (labels, domain))
    width, count = labels.max(initial=0) + 1, domain.max() + 1
    cells, cell = np.unique(domain[rows] * width + labels, return_inverse=True)  # label in domain
    owner, own = cells // width, np.bincount(cell, has) > 0  # macro-F1 is of a domain's own labels
    exact = np.bincount(rows, has != given, len(truth)) == 0

    def score(weights: np.ndarray) -> np.ndarray:
        def ratio(group: np.ndarray, part: np.ndarray, whole: np.ndarray, empty: object) -> object:
            part, whole = np.bincount(group, part, count), np.bincount(group, whole, count)
            return np.divide(part, whole, out=np.ones(count) * empty, where=whole > 0)

        hits = 2 * np.bincount(cell, weights[rows] * (has & given))
        tries = np.bincount(cell, weights[rows] * (1 + (has & given)))
        micro = ratio(owner, hits, tries, 1)
        macro = ratio(owner[own], hits[own] / tries[own], own[own], micro)
        return 100 * np.array([ratio(domain, weights * exact, weights, 1), macro, micro])

    return score


def distinct_rows(*columns: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
    """The columns with each distinct row once, and how many rows each of those stands for."""
    keys = np.column_stack([np.packbits(c, 1) if c.ndim > 1 else c for c in columns])
    _, firsts, counts = np.unique(keys, axis=0, return_index=True, return_counts=True)
    return [column[firsts] for column in columns], counts


def wilson(share: float, rows: float) -> Estimate:
    """Wilson's interval, which stays honest with few rows, and when all of them are right."""
    pull = Z * Z / rows
    centre = (share + pull / 2) / (1 + pull)
    reach = Z * (share * (1 - share) / rows + pull / rows / 4) ** 0.5 / (1 + pull)
    return Estimate(100 * share, 100 * max(centre - reach, 0), 100 * min(centre + reach, 1))


def intervals(truth: np.ndarray, guess: np.ndarray, domain: np.ndarray) -> dict[str, Estimate]:
    """Each score's mean over the domains.

    F1 has the Bayesian bootstrap: rows get random weights, so no draw loses a rare class. The draws
    are centred on the measured value, which a rare class would leave outside its own interval.
    """
    (kinds, counts), random = distinct_rows(truth, guess, domain), np.random.RandomState(0)
    score = scorer(*kinds)
    values, draws = score(counts).mean(1), [score(random.gamma(counts)) for _ in range(DRAWS)]
    low, middle, high = np.percentile(np.mean(draws, 2), [2.5, 50, 97.5], axis=0)
    ends = np.clip([values + low - middle, values + high - middle], 0, 100)
    weights = 1 / np.bincount(domain)[domain]  # uneven domains count as fewer rows, by Kish's rule
    accuracy = wilson(values[0] / 100, weights.sum() ** 2 / (weights @ weights))
    return dict(zip(SCORES, map(Estimate, values, *ends), strict=True)) | {"accuracy": accuracy}


def accuracy(truth: np.ndarray, guess: np.ndarray) -> float:
    return 100 * float(np.mean(right(truth, guess)))


def macro_f1(truth: np.ndarray, guess: np.ndarray) -> float:
    return averages(truth, guess, np.zeros(len(truth), int))["macro_f1"]


def averages(truth: np.ndarray, guess: np.ndarray, domains: np.ndarray) -> dict[str, float]:
    """Each score's mean over the domains. Macro-F1 is over a domain's own classes."""
    return _named(scorer(truth, guess, domains)(np.ones(len(truth))).mean(1), truth)


def _named(values: np.ndarray, truth: np.ndarray) -> dict[str, float]:
    return dict(zip(SCORES[: truth.ndim + 1], values.round(4).tolist(), strict=False))


def paired_lead(
    truth: np.ndarray, ours: np.ndarray, theirs: np.ndarray, domain: np.ndarray
) -> dict[str, Lead]:
    """The lead of `ours` over `theirs` in each score, as a mean over the domains.

    The interval reaches as far as 95% of the leads that arise when each row's two guesses are
    swapped at random, so a lead is clear when a paired permutation test says so. A bootstrap would
    call a lead of one row clear, if no row went the other way.
    """
    guesses = widened(ours, truth), widened(theirs, truth)
    (domain, truth, *both), counts = distinct_rows(domain, truth, *guesses)
    score = scorer(np.concatenate([truth, truth]), np.concatenate(both), np.tile(domain, 2))

    def lead(swapped: np.ndarray) -> np.ndarray:
        kept = counts - swapped
        return (score(np.append(kept, swapped)) - score(np.append(swapped, kept))).mean(1)

    random, values = np.random.RandomState(0), lead(0 * counts)
    by_chance = [lead(random.binomial(counts, 0.5)) for _ in range(DRAWS)]
    reach = np.percentile(np.abs(by_chance), 95, axis=0, method="higher")
    leads = np.clip([values, values - reach, values + reach], -100, 100).round(4).tolist()
    return dict(zip(SCORES[: truth.ndim + 1], map(Lead, *leads), strict=False))


def calibration_error(truth: np.ndarray, probabilities: np.ndarray) -> float:
    """The expected calibration error of the highest probability, in points.

    With several labels a row, it is that of all probabilities from 0.1: the rest are easy noes.
    """
    if truth.ndim == 1:
        return miscalibration(probabilities.max(1), probabilities.argmax(1) == truth)
    likely = probabilities >= 0.1
    return miscalibration(probabilities[likely], truth[:, : likely.shape[1]][likely])


def confidence_bins(confidence: np.ndarray) -> np.ndarray:
    return np.minimum(confidence * BINS, BINS - 1).astype(int)


def miscalibration(confidence: np.ndarray, right: np.ndarray) -> float:
    gaps = np.bincount(confidence_bins(confidence), confidence - right)
    return round(float(100 * np.abs(gaps).sum() / max(len(right), 1)), 4)


def against_commonest(known: np.ndarray, truth: np.ndarray, guess: np.ndarray) -> str | None:
    """A warning, if the guesses are right no more often than the commonest of `known` would be."""
    (kinds,), counts = distinct_rows(known)
    ours, theirs = accuracy(truth, guess), accuracy(truth, kinds[[counts.argmax()]])
    if ours > theirs:
        return None
    return (
        f"the model does not beat naming the commonest class: {ours:.0f}% against {theirs:.0f}%, "
        f"on {len(truth)} held-out rows. Label more rows, or check the labels"
    )


def measure(
    truth: np.ndarray,
    guess: np.ndarray,
    probabilities: np.ndarray | None,
    peers: Mapping[str, np.ndarray],
    domains: np.ndarray,
    names: Sequence[str],
) -> dict[str, Any]:
    """The scores by domain, their mean with equal weights, and the scores of all rows together.

    Beside each is that of the best of the `peers`, as chosen for that score on these very rows.
    """
    each = {name: averages(truth, theirs, domains) for name, theirs in peers.items()}
    means = averages(truth, guess, domains)
    best = {score: max(each, key=lambda name: each[name][score]) for score in means if peers}
    means |= {BASELINE[score]: each[name][score] for score, name in best.items()}

    def by_group(group: np.ndarray) -> list[dict[str, float]]:
        counts, ones = np.unique(group, return_counts=True)[1].tolist(), np.ones(len(group))
        ours = zip(counts, scorer(truth, guess, group)(ones).T, strict=True)
        lines = [{"rows": rows} | _named(values, truth) for rows, values in ours]
        for score, name in best.items():
            for line, values in zip(lines, scorer(truth, peers[name], group)(ones).T, strict=True):
                line[BASELINE[score]] = _named(values, truth)[score]
        return lines

    by_domain = dict(zip([names[n] for n in np.unique(domains)], by_group(domains), strict=True))
    results = {"average": means.pop("accuracy"), **means, "domains": by_domain}
    results["all_rows"] = by_group(0 * domains)[0]
    if probabilities is not None:
        results["calibration_error"] = calibration_error(truth, probabilities)
    if peers:
        gaps = {name: paired_lead(truth, guess, peers[name], domains) for name in {*best.values()}}
        leads = {score: gaps[name][score]._asdict() for score, name in best.items()}
        results |= {"baselines": each, "best_baselines": best, "leads": leads}
    return results


def titles(results: Mapping[str, Any]) -> dict[str, str]:
    """The scores that `results` has, the chief one first."""
    return SEVERAL if "micro_f1" in results else ONE_LABEL


def table(results: dict[str, Any], names: Sequence[str]) -> str:
    rows = [(name, results["domains"].get(name, {"rows": 0})) for name in names]
    if len(results["domains"]) > 1:
        rows.append(("average", results | {"accuracy": results["average"], "rows": ""}))
        rows.append(("all rows", results["all_rows"]))
    (chief, _), *others = (ours := titles(results)).items()
    theirs = {BASELINE[chief]: "baseline"} | {
        BASELINE[s]: f"baseline {title}" for s, title in others
    }
    columns = {"before": f"{ours['accuracy']} before"} | ours | theirs
    shown = {score: title for score, title in columns.items() if any(score in r for _, r in rows)}
    lines = [
        [name, str(own["rows"]), *(f"{own[score]:.2f}" if score in own else "-" for score in shown)]
        for name, own in rows
    ]
    return align([["domain", "rows", *shown.values()], *lines])


def verdict(results: dict[str, Any]) -> str:
    """Who wins each score, in words. `results` has baselines."""
    lines = []
    for score, title in titles(results).items():
        lead, peer = Lead(**results["leads"][score]), results["best_baselines"][score]
        if not lead.clear:
            outcome = f"there is no clear difference from the best baseline: {lead.value:+.2f}"
        elif lead.value > 0:
            outcome = f"mdat beats the best baseline by {lead.value:.2f}"
        else:
            outcome = f"the baseline beats mdat by {-lead.value:.2f}"
        lines.append(f"In {title}, {outcome} (that baseline: {peer}).")
    return "\n".join(lines)
