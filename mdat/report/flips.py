"""Finds the phrases that point to one class in one domain, and to another class in another.

It counts labelled texts, and asks no model. There are four steps:

1. `_majorities`: in each domain, the class that most of a phrase's texts have.
2. `_leaning`: the phrases whose surest majority is beyond chance, by Fisher's exact test.
3. `_opposed` and `_confirmed`: of those, the ones that lean to another class in another domain. So
   a phrase that matters in one domain, and not in the rest, is no flip.
4. `_worth_reading`: the flips that are strong, and that no surer flip has already shown.
"""

import html
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mdat.report.phrases import LENGTHS, Phrases, index_phrases
from mdat.table.names import normalise

FEWEST = 4  # texts behind each leaning
FALSE = 0.1  # the share of chance findings that Benjamini and Hochberg's rule allows, at each step
CHARACTERS = 8_000_000  # a larger table is sampled
SHOWN, COMPARED = 30, 600  # flips
ENTITY = re.compile(r"&#?\w{1,8};")  # left in scraped text, "&gt;" would hold the word "gt"


class Leaning(NamedTuple):
    domain: int
    label: int
    agreeing: int  # of the texts that hold the phrase
    texts: int
    usual: float  # the class's share of the domain

    @property
    def strong(self) -> bool:
        """Whether the phrase at least halves the share of the other classes.

        In a large table even "this" and "for" lean beyond chance, but only a little.
        """
        return 1 - self.agreeing / self.texts <= (1 - self.usual) / 2


class Flip(NamedTuple):
    phrase: str
    sides: tuple[Leaning, Leaning]


class Flips(NamedTuple):
    found: list[Flip]  # the surest first
    texts: int  # that were counted
    possible: bool  # whether any two domains have two classes in common


class Majorities(NamedTuple):
    """An item for each phrase and domain where most of the phrase's texts have one class."""

    phrase: np.ndarray
    domain: np.ndarray
    label: np.ndarray
    agreeing: np.ndarray
    texts: np.ndarray
    chance: np.ndarray  # the p-value, against the class's share of the domain
    domains_tried: np.ndarray  # those with enough texts that hold the phrase
    classes_tried: np.ndarray  # those of the domain

    def take(self, items: np.ndarray) -> "Majorities":
        return Majorities(*(column[items] for column in self))

    def leaning(self, item: int, sizes: np.ndarray) -> Leaning:
        domain, label = int(self.domain[item]), int(self.label[item])
        usual = float(sizes[domain, label] / sizes[domain].sum())
        return Leaning(domain, label, int(self.agreeing[item]), int(self.texts[item]), usual)


class Candidate(NamedTuple):
    chance: float
    phrase: int
    sides: tuple[Leaning, Leaning]


def find_flips(texts: Sequence[str], labels: np.ndarray, domains: np.ndarray) -> Flips:
    """Every row has a label. Copies of a row count once, and so does a repeated passage."""
    present = np.zeros((domains.max() + 1, labels.max() + 1), np.float32)
    present[domains, labels] = 1
    if np.triu(present @ present.T, 1).max() < 2:
        return Flips([], 0, False)
    texts, rows = _different(texts, labels, domains)
    labels, domains = labels[rows], domains[rows]
    sizes: np.ndarray = np.zeros(present.shape, np.int64)  # (domains, classes): texts
    np.add.at(sizes, (domains, labels), 1)

    phrases = index_phrases(texts, domains * sizes.shape[1] + labels)
    majorities, tested = _majorities(phrases, labels, domains, sizes)
    leaning = _leaning(majorities, tested)
    candidates = _confirmed(*_opposed(majorities, leaning, sizes), len(leaning), sizes)
    return Flips(_worth_reading(candidates, phrases, domains), len(texts), True)


def _different(
    texts: Sequence[str], labels: np.ndarray, domains: np.ndarray
) -> tuple[list[str], list[int]]:
    """The normalised texts that are counted, and their rows."""
    kept, size = dict[tuple[str, int, int], int](), 0
    for row in np.random.RandomState(0).permutation(len(texts)).tolist():
        text = normalise(ENTITY.sub(lambda found: html.unescape(found[0]), texts[row]))
        kept.setdefault((text, labels[row], domains[row]), row)
        size += len(texts[row])
        if size > CHARACTERS:
            break
    return [text for text, _, _ in kept], list(kept.values())


def _majorities(
    phrases: Phrases, labels: np.ndarray, domains: np.ndarray, sizes: np.ndarray
) -> tuple[Majorities, int]:
    """They are sorted by phrase, the surest first. Also how many phrases could have had two."""
    domain_count, class_count = sizes.shape
    # A place is a phrase in a domain, and a cell is a class in a place.
    place = phrases.phrase * domain_count + domains[phrases.text]
    cells, agreeing = np.unique(place * class_count + labels[phrases.text], return_counts=True)
    place, label = np.divmod(cells, class_count)
    phrase, domain = np.divmod(place, domain_count)
    places, place_of_cell = np.unique(place, return_inverse=True)
    in_place = np.bincount(place_of_cell, agreeing).astype(np.int64)
    texts, tried = in_place[place_of_cell], np.bincount(places // domain_count, in_place >= FEWEST)

    kept = (agreeing >= FEWEST) & (2 * agreeing > texts) & (tried[phrase] > 1)
    phrase, domain, label = phrase[kept], domain[kept], label[kept]
    agreeing, texts = agreeing[kept], texts[kept]
    chance = upper_tail(agreeing, texts, sizes[domain, label], sizes.sum(1)[domain])
    classes = (sizes > 0).sum(1)[domain]
    found = Majorities(phrase, domain, label, agreeing, texts, chance, tried[phrase], classes)
    return found.take(np.lexsort((chance, phrase))), int(np.sum(tried > 1))


def _leaning(majorities: Majorities, tested: int) -> np.ndarray:
    """The items that are their phrase's surest, and beyond chance among `tested` phrases."""
    items = np.unique(majorities.phrase, return_index=True)[1]
    surest = majorities.take(items)
    chance = surest.chance * surest.domains_tried * surest.classes_tried  # Bonferroni's correction
    return items[_discoveries(chance, tested)]


def _opposed(
    majorities: Majorities, leaning: np.ndarray, sizes: np.ndarray
) -> tuple[Majorities, Majorities]:
    """Pairs: a leaning item, and its phrase's surest majority for another class.

    Both domains must have both classes.
    """
    ones, others = [], []
    ends = np.searchsorted(majorities.phrase, majorities.phrase[leaning], "right")
    for item, end in zip(leaning, ends, strict=True):
        domain, label = majorities.domain[item], majorities.label[item]
        for other in range(item + 1, end):
            rival = majorities.label[other]
            if rival != label and sizes[domain, rival] and sizes[majorities.domain[other], label]:
                ones.append(item)
                others.append(other)
                break
    return majorities.take(np.array(ones, int)), majorities.take(np.array(others, int))


def _confirmed(
    one: Majorities, other: Majorities, tested: int, sizes: np.ndarray
) -> list[Candidate]:
    """The pairs whose `other` side is beyond chance too, and whose two domains differ."""
    dissenting = one.texts - one.agreeing  # at most these have the other side's class
    alike = upper_tail(
        other.agreeing, other.texts, other.agreeing + dissenting, one.texts + other.texts
    )
    chance = np.maximum(other.chance * (other.classes_tried - 1), alike * one.domains_tried)
    chance *= one.domains_tried - 1
    return [
        Candidate(chance[n], one.phrase[n], (one.leaning(n, sizes), other.leaning(n, sizes)))
        for n in _discoveries(chance, tested)
    ]


def _worth_reading(
    candidates: list[Candidate], phrases: Phrases, domains: np.ndarray
) -> list[Flip]:
    """The surest first. "fast" and "it runs fast" add nothing once "runs fast" is listed."""
    strong = [each for each in candidates if all(side.strong for side in each.sides)]
    strong.sort(key=lambda each: (each.chance, LENGTHS.index(phrases.length[each.phrase])))
    found, covered = [], set[int]()
    for each in strong[:COMPARED]:
        holders = phrases.holders(each.phrase)
        behind = [set(holders[domains[holders] == side.domain].tolist()) for side in each.sides]
        if any(len(texts & covered) < len(texts) / 2 for texts in behind):
            found.append(Flip(phrases.spelling(each.phrase), each.sides))
            covered.update(*behind)
    return found[:SHOWN]


def upper_tail(k: np.ndarray, drawn: np.ndarray, good: np.ndarray, total: np.ndarray) -> np.ndarray:
    """A close upper bound on the chance of at least `k` good items among those drawn.

    The hypergeometric terms fall ever faster, so a geometric series bounds their sum.
    """
    logs = np.append(0, np.log(np.arange(1, total.max(initial=0) + 1)).cumsum())

    def ways(n: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        return logs[n] - logs[chosen] - logs[n - chosen]

    first = np.exp(ways(good, k) + ways(total - good, drawn - k) - ways(total, drawn))
    ratio = (good - k) * (drawn - k) / ((k + 1) * (total - good - drawn + k + 1))
    return np.where(ratio < 1, np.minimum(first / np.maximum(1 - ratio, 1e-12), 1), 1)


def _discoveries(chance: np.ndarray, tests: int) -> np.ndarray:
    """Benjamini and Hochberg's rule. Tests with no item in `chance` count as having failed."""
    order = np.argsort(chance)
    passed = np.flatnonzero(chance[order] * tests <= FALSE * np.arange(1, len(order) + 1))
    return order[: passed.max(initial=-1) + 1]
