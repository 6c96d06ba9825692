"""Finds the phrases that point to one class in one domain, and to another class in another.

It counts labelled texts, and asks no model. A phrase must lean beyond chance in both domains, by
Fisher's exact test, so one that matters in one domain and not in the rest is no flip.
"""

import html
import re
import unicodedata
from collections.abc import Iterable, Sequence

import numpy as np

from mdat.linear.hashing import UNSPACED, mix
from mdat.report.answers import Lines, lines
from mdat.table.names import normalise

LENGTHS = 2, 1, 3  # in tokens; of phrases in the same texts, the earlier length reads best
AROUND = 4  # words on each side, which two texts seldom share unless one is copied from the other
FEWEST = 4  # texts behind each leaning
FALSE = 0.1  # the share of chance findings that Benjamini and Hochberg's rule allows, at each step
CHARACTERS = 8_000_000  # a larger table is sampled
SHOWN, COMPARED = 30, 600  # flips
CROWD = 20  # texts; a phrase that fewer hold might point to one of them
ENTITY = re.compile(r"&#?\w{1,8};")  # left in scraped text, "&gt;" would hold the word "gt"
Flips = dict[str, tuple[np.record, np.record]]  # each phrase's two `_majorities`, the surest first


class Phrases:
    """Numbered phrases of normalised texts. `phrase` and `text` list each pair once, in order.

    A phrase has a word and no sign. A word counts once in a group of texts, however often it recurs
    amid the same words: a retweet or a form letter is one piece of evidence, not hundreds.
    """

    def __init__(self, texts: Sequence[str], groups: np.ndarray) -> None:
        joined = "\n".join(texts) + "\n" * max(LENGTHS)
        letters = [c for c in {"a", *joined} if unicodedata.category(c)[0] in "LMN"]
        word = f"[{''.join(c for c in letters if not UNSPACED.match(c))}]+"
        self.tokens, numbers = re.findall(rf"{word}(?:['-]{word})*|[^ ]", joined), {"\n": 0}
        token = np.array([numbers.setdefault(each, len(numbers)) for each in self.tokens])
        is_word = np.array([any(map(str.isalpha, each)) for each in numbers])[token]
        is_sign = np.array([unicodedata.category(each[0])[0] not in "LMN" for each in numbers])
        text, codes = np.cumsum(token == 0), mix(token.astype(np.uint64))
        barred = is_sign[token]
        barred[is_word] = _repeated(codes[is_word], text[is_word], groups)

        found = []
        for length in LENGTHS:
            spans = np.flatnonzero(~barred)[:, None] + np.arange(length)
            spans = spans[~barred[spans].any(1) & is_word[spans].any(1)]
            found.append((_hashed(codes[spans].T), spans[:, 0], np.full(len(spans), length)))
        hashes, first, lengths = map(np.concatenate, zip(*found, strict=True))
        _, example, phrase = np.unique(hashes, return_index=True, return_inverse=True)
        # Asking for the counts makes `unique` sort, which is faster here than its hashing.
        pairs, _ = np.unique(phrase * len(texts) + text[first], return_counts=True)
        self.phrase, self.text = np.divmod(pairs, len(texts))
        self.first, self.length = first[example], lengths[example]

    def spelling(self, number: int) -> str:
        spaced = " ".join(self.tokens[self.first[number] :][: self.length[number]])
        return re.sub(f"(?<={UNSPACED.pattern}) | (?={UNSPACED.pattern})", "", spaced)

    def holders(self, number: int) -> np.ndarray:
        return self.text[slice(*np.searchsorted(self.phrase, [number, number + 1]))]


def _repeated(words: np.ndarray, text: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Whether each word's group has had it before, with the same words around it.

    Numbers and signs are skipped, as those are what differs between messages from a template.
    """
    count, texts, words = len(words), np.pad(text + 1, AROUND), np.pad(words, AROUND)
    near = [words[n:][:count] * (texts[n:][:count] == text + 1) for n in range(2 * AROUND + 1)]
    settings, repeated = _hashed([groups[text].astype(np.uint64), *near]), np.ones(count, bool)
    repeated[np.unique(settings, return_index=True)[1]] = False
    return repeated


def _hashed(columns: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
    hashes = columns[0]
    for column in columns[1:]:
        hashes = mix(hashes) + column
    return hashes


def find_flips(texts: Sequence[str], labels: np.ndarray, domains: np.ndarray) -> Flips | None:
    """None if no two domains have two classes in common. Copies of a row count once."""
    sizes = np.zeros((domains.max() + 1, labels.max() + 1), int)  # (domains, classes): texts
    sizes[domains, labels] = 1
    if np.triu(sizes.astype("f") @ sizes.T.astype("f"), 1).max() < 2:
        return None
    order = np.random.RandomState(0).permutation(len(texts))
    order = order[: np.searchsorted(np.cumsum([len(texts[n]) for n in order]), CHARACTERS) + 1]
    different = dict.fromkeys((_plain(texts[n]), labels[n], domains[n]) for n in order)
    texts, *columns = zip(*different, strict=True)
    labels, domains = np.array(columns)
    sizes[:] = 0
    np.add.at(sizes, (domains, labels), 1)

    phrases = Phrases(texts, domains * sizes.shape[1] + labels)
    pairs = _opposed(*_majorities(phrases, labels, domains, sizes), sizes)
    pairs.sort(key=lambda pair: (pair[0], LENGTHS.index(phrases.length[pair[1].phrase])))
    found, covered = dict[str, tuple](), set[int]()
    for _, one, other in pairs[:COMPARED]:  # "fast" adds nothing once "runs fast" is listed
        holders = phrases.holders(one.phrase)
        behind = [set(holders[domains[holders] == side.domain].tolist()) for side in (one, other)]
        if len(found) < SHOWN and any(len(rows & covered) < len(rows) / 2 for rows in behind):
            found[phrases.spelling(one.phrase)] = one, other
            covered.update(*behind)
    return found


def telling(flips: Flips, texts: Iterable[str]) -> set[str]:
    """The phrases that could give a row away: few texts hold them, or they are all of a text."""
    whole = {re.sub(r"\W", "", _plain(text)) for text in texts if len(text) < 200} if flips else ()
    rare = {phrase for phrase, (one, other) in flips.items() if one.texts + other.texts < CROWD}
    return rare | {phrase for phrase in flips if re.sub(r"\W", "", phrase) in whole}


def _plain(text: str) -> str:
    return normalise(ENTITY.sub(lambda found: html.unescape(found[0]), text))


def _majorities(
    phrases: Phrases, labels: np.ndarray, domains: np.ndarray, sizes: np.ndarray
) -> tuple[Lines, int]:
    """A line for each phrase and domain where most of the phrase's `texts` are `agreeing` on a
    label, by phrase and then by `chance`. Also how many phrases could have had two lines."""
    # A place is a phrase in a domain, and a cell is a class in a place.
    place = phrases.phrase * len(sizes) + domains[phrases.text]
    cells, agreeing = np.unique(place * sizes.shape[1] + labels[phrases.text], return_counts=True)
    places, place = np.unique(cells // sizes.shape[1], return_inverse=True)
    texts, (phrase, domain) = (
        np.bincount(place, agreeing).astype(int),
        np.divmod(places, len(sizes)),
    )
    tried = np.bincount(phrase, texts >= FEWEST)  # domains, for each phrase

    kept = (agreeing >= FEWEST) & (2 * agreeing > texts[place]) & (tried[phrase[place]] > 1)
    agreeing, label, place = agreeing[kept], cells[kept] % sizes.shape[1], place[kept]
    phrase, domain, texts = phrase[place], domain[place], texts[place]
    alike, everyone = sizes[domain, label], sizes.sum(1)[domain]
    counts = {"agreeing": agreeing, "texts": texts, "usual": alike / everyone}
    tests = {"chance": upper_tail(agreeing, texts, alike, everyone), "domains": tried[phrase]}
    found = lines(phrase=phrase, domain=domain, label=label, **counts, **tests)
    return found[np.lexsort((found.chance, phrase))], int(np.sum(tried > 1))


def _opposed(found: Lines, tested: int, sizes: np.ndarray) -> list[tuple]:
    """For each flip: its chance, its surest majority, and the surest one for another class."""
    classes, firsts = (sizes > 0).sum(1), np.unique(found.phrase, return_index=True)[1]
    bonferroni = found.chance * found.domains * classes[found.domain]
    leaning, pairs = firsts[_discoveries(bonferroni[firsts], tested)], []
    for first in leaning:
        own = found[first : np.searchsorted(found.phrase, found.phrase[first], "right")]
        both_have_both = sizes[own.domain[0], own.label] * sizes[own.domain, own.label[0]] > 0
        rivals = np.flatnonzero(both_have_both & (own.label != own.label[0]))
        pairs += [(first, first + rival) for rival in rivals[:1]]
    one, other = found[np.array(pairs, int).reshape(-1, 2).T]
    # The other side must be beyond chance too, and the two domains must differ.
    at_most = other.agreeing + one.texts - one.agreeing  # texts that have the other side's class
    alike = upper_tail(other.agreeing, other.texts, at_most, one.texts + other.texts)
    chance = np.maximum(other.chance * (classes[other.domain] - 1), alike * one.domains)
    chance *= one.domains - 1
    # In a large table even "this" leans beyond chance, but it does not halve the other classes.
    strong = np.all([1 - s.agreeing / s.texts <= (1 - s.usual) / 2 for s in (one, other)], 0)
    return [(chance[n], one[n], other[n]) for n in _discoveries(chance, len(leaning)) if strong[n]]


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
