"""Gives a domain with no labels its weights, and an expected accuracy if the trials earn one."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax

from mdat.linear import adapt as steps
from mdat.linear.adapt import Known, adapt, foreignness
from mdat.linear.blend import Blend, log_shares
from mdat.linear.blended import Blended
from mdat.linear.calibration import Calibration, factors, learn_calibration
from mdat.linear.expectation import Expectation, estimate
from mdat.linear.gains import UNSCORED
from mdat.linear.sample import ENCODED, Expert, Sample
from mdat.linear.settings import Recipe
from mdat.linear.trials import DOMAIN_ROWS, Blind, Start, Trial, hide, learn_start

FEWEST = 50  # unlabelled rows that a domain needs
ENOUGH = 300  # labelled rows, beyond which guesses did no good
CLEAR, HARM = 1.28, 5  # standard errors (90%, one-sided); points that no domain may clearly lose
MOSTLY_RIGHT = 55  # percent; where a step left less, its gain did not carry over to other domains
NO_TRIALS = "to judge that takes two labelled domains with classes in common"


class Gain(NamedTuple):
    """In points of accuracy, over the hidden domains."""

    mean: float
    error: float  # the standard error
    worst: float
    clear: bool  # more than chance would explain, and with no domain clearly harmed

    @staticmethod
    def of(changes: Sequence[np.ndarray], least: float = 0) -> "Gain":
        """From each domain's rows: 1 where one was put right, and -1 where one was put wrong."""
        each, errors = 100 * np.array([(c.mean(), c.std() / len(c) ** 0.5) for c in changes]).T
        error = (max(each.var(ddof=1), np.mean(errors**2)) / len(each)) ** 0.5
        clear = each.mean() - CLEAR * error > least and (each + CLEAR * errors >= -HARM).all()
        return Gain._make([*np.round([each.mean(), error, each.min()], 2).tolist(), bool(clear)])


class Trust(NamedTuple):
    """How the hidden domains did after some steps."""

    right: np.ndarray  # for each labelled row: 1, 0 or UNSCORED
    domains: list[np.ndarray]  # the scored rows of each
    calibration: Calibration
    signs: np.ndarray  # (domains, 3): accuracy, and `_signs`
    beats_commonest: bool

    @staticmethod
    def of(trials: list[Trial], scores: list[np.ndarray], sample: Sample) -> "Trust":
        rows = np.concatenate([trial.scored for trial in trials])
        found = np.concatenate([s[: len(t.scored)] for s, t in zip(scores, trials, strict=True)])
        commonest = np.concatenate([np.full(len(t.scored), t.known.sizes.argmax()) for t in trials])
        calibration = learn_calibration(found, sample.labels[rows], sample.weights[rows])
        right, usual = np.full((2, len(sample)), UNSCORED, np.int8)
        right[rows], usual[rows] = [found.argmax(1), commonest] == sample.labels[rows]
        last = {t.slot: (s, t.rows, t.known) for s, t in zip(scores, trials, strict=True)}
        domains = [rows[sample.slots[rows] == slot] for slot in last]
        signs = [_signs(calibration, *each) for each in last.values()]
        signs = np.c_[[100 * right[own].mean() for own in domains], signs].round(2)
        beats = Gain.of([right[own] - usual[own] for own in domains], least=1).clear
        return Trust(right, domains, calibration, signs, beats)


def _signs(calibration: Calibration, scores: np.ndarray, rows: Sample, known: Known) -> list[float]:
    """What unlabelled rows show, in percent: the mean confidence, and their own topic's share."""
    confidence = softmax(scores * factors(scores, calibration), 1).max(1).mean()
    return [round(100 * float(sign), 2) for sign in (confidence, foreignness(rows, known))]


@dataclass(frozen=True)
class Evidence:
    """From the trials. It is empty where none could be run."""

    start: Start | None = None
    gains: dict[str, Gain] = field(default_factory=dict)  # of each step, over those chosen before
    chosen: tuple[str, ...] = ()
    trust: dict[tuple[str, ...], Trust] = field(default_factory=dict)  # after no step, and all
    signs: dict[int, list[float]] = field(default_factory=dict)  # of the new domains, by slot

    def record(self) -> dict[str, Any]:
        """For results.json."""
        gains = {step: gain._asdict() for step, gain in self.gains.items()}
        chosen = ", then ".join(self.chosen) or "no self-training"
        found: dict[str, Any] = {"chosen": chosen, "gains": gains}
        if self.start:
            trust = self.trust[self.chosen]
            found |= {"hidden": trust.signs.tolist(), "beats_commonest": trust.beats_commonest}
            found |= self.start._asdict() | {"signs": [*self.signs.values()]}
        return found

    def describe(self) -> list[str]:
        if not self.gains:
            return []
        count, gains = len(self.trust[()].domains), self.gains.items()
        return [
            f"With the labels of {count} domains hidden in turn, their accuracy changed by:",
            *(
                f"  {g.mean:+.1f} +- {g.error:.1f} points (worst {g.worst:+.1f}): {n}"
                + ("" if g.clear else "; not clear, or it left too many rows wrong")
                for n, g in gains
            ),
            f"Chosen for a domain with no labels: {self.record()['chosen']}.",
        ]


def gather_evidence(
    labelled: Sample,
    copies: np.ndarray,
    unlabelled: Sample,
    blend: Blend,
    recipe: Recipe,
    blind_to: Blind = None,
) -> Evidence:
    """At each stage, the step that gains most is added, of those whose gain is clear."""
    sizes = labelled.counts().sum(1)
    wanted = any(not _obstacle(len(rows), sizes[n], recipe) for n, rows in unlabelled.by_slot())
    trials = [*hide(labelled, copies, blend, recipe, wanted, blind_to)]
    if len({trial.slot for trial in trials}) < 2:
        return Evidence()
    start = learn_start(trials, blend, recipe)

    def tried(*plan: str) -> Trust:
        return Trust.of(trials, [trial.scores(start, plan, recipe) for trial in trials], labelled)

    centred, chosen = [steps.CENTRED] * (ENCODED in labelled.features), tuple[str, ...]()
    stages = [steps.NO_DOMAIN, steps.MIXED], centred, [steps.OWN_SHARES, steps.ESTIMATED_SHARES]
    trust, gains = {chosen: tried()}, {}
    for stage in stages if wanted else ():
        before, good = trust[chosen], dict[str, Trust]()
        for step in stage:
            after = tried(*chosen, step)
            gain = Gain.of([after.right[own] - before.right[own] for own in before.domains])
            useful = after.beats_commonest and after.signs[:, 0].mean() >= MOSTLY_RIGHT
            gains[step] = gain._replace(clear=bool(gain.clear and useful))
            good |= {step: after} if gains[step].clear else {}
        if good:
            chosen += (max(good, key=lambda step: gains[step].mean),)
            trust[chosen] = good[chosen[-1]]
    return Evidence(start, gains, chosen, trust)


def settle_new_domains(
    blended: Blended, labelled: Sample, unlabelled: Sample, evidence: Evidence, recipe: Recipe
) -> tuple[dict[int, str], dict[int, Expectation]]:
    """Changes `blended`; with evidence, it gets one more slot, for any domain never seen.

    Returns by slot why unlabelled rows did not self-train, and what to expect.
    """
    sizes, unused = labelled.counts().sum(1), {}
    untried = "no trials are run with several labels a row" if labelled.several else NO_TRIALS
    waiting = np.setdiff1d(unlabelled.slots, labelled.slots).tolist()
    expected = dict.fromkeys(waiting, Expectation(reason=untried))
    if start := evidence.start:
        private = Expert.zero(labelled).with_bias(start.prior * log_shares(labelled.sizes()))
        for slot in (*waiting, blended.add_slot()):
            blended.private[slot], blended.sharing[slot] = private, start.sharing
            blended.calibration[slot] = evidence.trust[()].calibration
            expected[slot] = Expectation(
                reason=f"an estimate takes {FEWEST} of its rows in training"
            )
    known = None
    for slot, numbers in unlabelled.by_slot():
        plan, own = evidence.chosen, evidence.gains.get(steps.OWN_SHARES)
        if sizes[slot]:  # a few labels get plain self-training, unless the trials advise against it
            plan = (steps.OWN_SHARES,) if own is None or own.clear else ()
        if reason := _obstacle(len(numbers), sizes[slot], recipe):
            unused[slot], plan = reason, ()
        elif not {steps.OWN_SHARES, steps.ESTIMATED_SHARES} & {*plan}:
            kind = " from the plain kind, which a domain with labels gets" * bool(sizes[slot])
            unused[slot] = f"the hidden domains showed no clear gain{kind}" if start else NO_TRIALS
        estimated = start and not sizes[slot] and len(numbers) >= FEWEST
        if not (plan or estimated):
            continue
        known = known or Known.of(labelled.some(recipe), blended)
        rows = unlabelled.take(numbers).some(recipe)
        for step in plan:
            adapt(blended, slot, rows, step, known, recipe)
        if estimated:
            trust = evidence.trust[plan]
            some = rows.take(np.arange(0, len(rows), len(rows) // DOMAIN_ROWS + 1))
            signs = _signs(trust.calibration, blended.of_slot(slot).scores(some), some, known)
            blended.calibration[slot], evidence.signs[slot] = trust.calibration, signs
            expected[slot] = estimate(trust.signs, trust.beats_commonest, signs)
    return unused, expected


def _obstacle(unlabelled: int, labelled: float, recipe: Recipe) -> str:
    """Why a domain with this many rows cannot self-train, if it cannot."""
    if not recipe.self_training:
        return "it is turned off"
    if unlabelled < FEWEST:
        return f"there are fewer than {FEWEST} in a domain"
    if labelled > min(ENOUGH, unlabelled / 2):
        return "the domain has too many labelled rows for these guesses to improve on"
    return ""
