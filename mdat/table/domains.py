"""Domains that would mislead. One that we chose is given up; one that the user chose is a stop."""

import difflib
import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from mdat.errors import some_of
from mdat.table.findings import DOMAINS_AS_IS, Ambiguous, Given
from mdat.table.names import NO_DOMAIN, canonical

MOST = 1000  # domains, and labels
SPLIT = re.compile(  # its one group is for the test's names
    r"(?i)[ _.-]*(?<![a-z])(?:train(?:ing)?|dev(?:elopment)?|val(?:id(?:ation)?)?"
    r"|(test(?:ing)?|eval|h[eo]ld.?out))(?:set|data)?(?![a-z])[ _.-]*"
)
ONE_DOMAIN = "for one domain", "--no-domain", "no domains"


def refuse_near_miss(domain: str, known: Sequence[str], as_is: Sequence[str]) -> None:
    """`shop2` is no slip for `shop1`."""
    digits = re.findall(r"\d+", domain)
    alike = {canonical(name): name for name in known if re.findall(r"\d+", name) == digits}
    close = difflib.get_close_matches(canonical(domain), alike, 1, 0.8)
    if close and canonical(domain) not in alike and "domains" not in as_is:
        meant = "for that one", f"--as-domain {shlex.quote(alike[close[0]])}", ""
        fact = f"the model has no domain {domain!r}, but it has {alike[close[0]]!r}"
        raise Ambiguous(fact, meant, ("for a new one", *DOMAINS_AS_IS[1:]))


def find_splits(given: Given) -> None:
    """Domains whose names differ only as "train" does from "test" are one. Test rows go last."""
    names = [] if "domains" in given.layout.as_is else [*dict.fromkeys(given.domains)]
    parts = {name: SPLIT.search(str(name)) for name in names if name not in given.known_domains}
    rest = {name: SPLIT.sub("", str(name), 1) for name, part in parts.items() if part}
    rest = {name: left for name, left in rest.items() if [*rest.values()].count(left) > 1}
    fact = f"{some_of([*map(repr, rest)], 6)} are splits, and no domains"
    if rest and not given.places:
        raise Ambiguous(f"{fact}: fit on the training rows alone", ONE_DOMAIN, DOMAINS_AS_IS)
    for row, name in enumerate(given.domains if rest else ()):
        if name in rest and (part := parts[name]):
            given.tested[row] |= bool(part[1])
            given.domains[row] = rest[name] or given.whole
    if rest:
        given.say(f"{fact}; any test rows are held out", DOMAINS_AS_IS)
        given.columns |= {"domain": ""} if len(set(given.domains)) == 1 else {}
    if given.tested != sorted(given.tested):
        given.keep(sorted(range(len(given.tested)), key=given.tested.__getitem__))


def settle_domains(given: Given) -> None:
    """Afterwards every row has a domain."""
    rows, as_is = Counter(given.domains[: given.own]), "domains" in given.layout.as_is
    labels = (frozenset(each) if type(each) is list else each for each in given.labels[: given.own])
    classes = defaultdict[Any, Counter](Counter)  # by domain, the rows of each label
    for (domain, label), count in Counter(zip(given.domains, labels, strict=False)).items():
        if label is not None:
            classes[domain][label] = count
    chosen = bool(given.layout.columns.get("domain"))
    if len(rows) > MOST and (chosen or as_is or given.known_domains):
        raise Ambiguous(f"{len(rows):,} domains, over the limit of {MOST:,}", ONE_DOMAIN)
    cause = "" if as_is or given.known_domains else _misleads(rows, classes, chosen)
    if cause and chosen:
        raise Ambiguous(cause, ONE_DOMAIN, DOMAINS_AS_IS)
    if not (cause or as_is):
        cause = _one_class_files(given, rows, classes)
    if cause and len(rows) > 1:
        given.say(f"Read as one domain, since {cause}", DOMAINS_AS_IS)
        apart = {name for name in given.guessed if name not in classes}  # files with no labels
        given.domains = [name if name in apart else given.whole for name in given.domains]
        given.columns["domain"] = ""
    trained = [*dict.fromkeys([*given.known_domains, *given.domains[: given.own]])]
    unnamed = trained[0] if len(trained) == 1 and trained[0] is not None else NO_DOMAIN
    given.domains = [unnamed if name is None else name for name in given.domains]


def _misleads(rows: Counter, classes: dict[Any, Counter], chosen: bool) -> str:
    if len(rows) > MOST or len(rows) >= max(8, 0.7 * rows.total()):
        return f"there are {len(rows)} different domains in {rows.total()} rows, as there are ids"
    if rows[None] > rows.total() / 2 and not chosen:
        return f"the domain is empty in {rows[None]} of {rows.total()} rows"
    total = sum(classes.values(), Counter())
    labelled, right = total.total(), sum(max(each.values()) for each in classes.values())
    if labelled >= 10 and labelled - right < 0.1 * (labelled - max(total.values())):
        return f"the domain alone gives the label of {100 * right // labelled}% of the rows"
    return ""


def _one_class_files(given: Given, rows: Counter, classes: dict[Any, Counter]) -> str:
    """Such a file is more rows of another domain. With only one other, the cause of merging."""
    single = [name for name in classes if name in given.guessed and len(classes[name]) == 1]
    lone = [name for name in single if classes[name].total() > rows[name] / 2]
    others = [name for name in classes if name not in lone]
    cause = f"the file {some_of([*map(repr, lone)], 5)} has one class" if lone else ""
    if len(others) < 2 and not given.known_domains:
        given.whole = others[0] if lone and others else given.whole
        return cause if len(classes) > 1 else ""
    elsewhere = {*given.layout.trained_labels}.union(*(classes[name] for name in others))
    if any(label not in elsewhere for name in lone for label in classes[name]):
        named = "to name its domain, add a column or", "--as-domain NAME", ""
        fact = f"{cause}, which no other domain would then answer with"
        raise Ambiguous(fact, named, ONE_DOMAIN, DOMAINS_AS_IS)
    return ""
