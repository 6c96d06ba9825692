"""Gives the domains that have no labels their weights, as the hidden-domain trials advise."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mdat.linear.adapt import (
    FORMS,
    NO_ADAPTATION,
    OWN_SHARES,
    Known,
    adapt_slot,
    foreignness,
    obstacle,
)
from mdat.linear.blend import Blend, log_shares
from mdat.linear.blended import Blended
from mdat.linear.expectation import Expectation
from mdat.linear.findings import Gain, Trust, sign
from mdat.linear.sample import Expert, Sample
from mdat.linear.settings import Recipe
from mdat.linear.trials import Start, hide, learn_start, try_form

NO_TRIALS = (
    "only two labelled domains with {} rows each and classes in common can show that it helps"
)
NO_GAIN = "it gave no clear gain to the labelled domains, with their labels hidden"


@dataclass(frozen=True)
class Evidence:
    """From the trials. It is empty where none could be run."""

    start: Start | None = None
    gains: dict[str, Gain] = field(default_factory=dict)  # by form, over no adaptation
    chosen: str = NO_ADAPTATION
    trust: dict[str, Trust] = field(default_factory=dict)  # of no adaptation, and the chosen form

    def record(self) -> dict[str, Any]:
        """For results.json."""
        gains = {form: gain._asdict() for form, gain in self.gains.items()}
        start = self.start._asdict() if self.start else {}
        return {"chosen": self.chosen, "gains": gains} | start

    def describe(self) -> list[str]:
        if not self.gains:
            return []
        count = len(self.trust[NO_ADAPTATION].accuracies)
        return [
            f"With the labels of {count} domains hidden in turn, their accuracy changed by:",
            *(
                f"  {gain.mean:+.1f} +- {gain.error:.1f} points (worst {gain.worst:+.1f}): {form}"
                for form, gain in self.gains.items()
            ),
            f"Chosen for a domain with no labels: {self.chosen}.",
        ]


def gather_evidence(
    labelled: Sample, copies: np.ndarray, unlabelled: Sample, blend: Blend, recipe: Recipe
) -> Evidence:
    """The form that gains most is chosen, of those whose gain is clear."""
    hidden = hide(labelled, copies, blend, recipe)
    if not hidden:
        return Evidence()
    start, sizes = learn_start(hidden, blend, recipe), labelled.counts().sum(1)
    plain, gains = try_form(hidden, start, NO_ADAPTATION, recipe), {}
    if any(not obstacle(len(rows), sizes[slot], recipe) for slot, rows in unlabelled.by_slot()):
        for form in FORMS:
            pairs = zip(try_form(hidden, start, form, recipe), plain, strict=True)
            gains[form] = Gain.of([a.right - b.right for a, b in pairs], recipe.hiding)
    trust = {NO_ADAPTATION: Trust.of(plain, labelled, recipe)}
    # Guesses that are no better than the commonest class have nothing to teach.
    clear = [form for form in gains if gains[form].clear and trust[NO_ADAPTATION].beats_commonest]
    chosen = max(clear, key=lambda form: gains[form].mean, default=NO_ADAPTATION)
    if clear:
        trust[chosen] = Trust.of(
            try_form(hidden, start, chosen, recipe, apart=True), labelled, recipe
        )
    return Evidence(start, gains, chosen, trust)


def settle_new_domains(
    blended: Blended, labelled: Sample, unlabelled: Sample, evidence: Evidence, recipe: Recipe
) -> tuple[dict[int, str], dict[int, Expectation]]:
    """Changes `blended`; with evidence, it gets one more slot, for any domain never seen.

    Returns by slot why unlabelled rows taught no weights, and what to expect.
    """
    sizes, settings, plain = (
        labelled.counts().sum(1),
        recipe.hiding,
        evidence.trust.get(NO_ADAPTATION),
    )
    unused, expected = {}, {}
    known = Known.of(labelled.some(recipe.fitting)) if len(unlabelled) else None
    if evidence.start and plain:
        private = Expert.zero(labelled).with_bias(
            evidence.start.prior * log_shares(labelled.sizes())
        )
        never_seen = blended.add_slot()
        for slot in (*np.flatnonzero(sizes == 0)[1:], never_seen):
            blended.private[slot], blended.sharing[slot] = private, evidence.start.sharing
            blended.calibration[slot] = plain.calibration
        expected[never_seen] = plain.expect(settings)

    for slot, numbers in unlabelled.by_slot():
        assert known
        rows = unlabelled.take(numbers).some(recipe.fitting)
        form = _form(evidence, has_labels=sizes[slot] > 0)
        if reason := obstacle(len(numbers), sizes[slot], recipe):
            unused[slot], form = reason, NO_ADAPTATION
        elif form == NO_ADAPTATION:
            unused[slot] = NO_GAIN if plain else NO_TRIALS.format(settings.fewest)
        adapt_slot(blended, slot, rows, form, known, recipe)
        if plain and not sizes[slot]:
            found, own_sign = evidence.trust[form], None
            blended.calibration[slot] = found.calibration
            if len(rows) >= recipe.adapting.fewest:
                some = rows.take(np.arange(0, len(rows), len(rows) // settings.domain_rows + 1))
                scores = blended.of_slot(slot).scores(some)
                own_sign = sign(scores, found.calibration, foreignness(some, known), settings)
            expected[slot] = found.expect(settings, own_sign)
    return unused, expected


def _form(evidence: Evidence, has_labels: bool) -> str:
    """A domain with a few labels has plain self-training, unless the trials advise against it."""
    if not has_labels:
        return evidence.chosen
    tried = evidence.gains.get(OWN_SHARES)
    return OWN_SHARES if tried is None or tried.clear else NO_ADAPTATION
