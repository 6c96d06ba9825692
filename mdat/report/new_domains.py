"""The part of a report on domains that have no labels."""

from collections.abc import Mapping, Sequence

from mdat.linear.expectation import NEVER_SEEN, Expectation
from mdat.report.markup import join, named, note, share, table, tag
from mdat.report.page import Section


def expectations(expected: Mapping[str, Expectation], notes: Sequence[str]) -> Section:
    """`notes` say what became of the unlabelled rows."""
    lines = [
        [
            "Any other" if name == NEVER_SEEN else named(name),
            share(each.expected_accuracy),
            f"{share(each.low)} to {share(each.high)}",
            share(each.commonest_class_accuracy),
        ]
        for name, each in expected.items()
    ]
    first = next(iter(expected.values()))
    weak = (
        "Without labels, the model is no better than naming the commonest class. Label some rows."
    )
    body = join(
        None if first.beats_commonest_class else tag("p", "callout", weak),
        table(["Domain", "Expected accuracy", "Likely range", "Commonest class"], lines, "rnnn"),
        note(
            f"The scores above do not hold for these. The estimate comes from hiding the labels of "
            f"{first.hidden_domains} domains in turn. A new domain should fall in the range 90% of "
            "the time, unless it is unlike them all."
        ),
        map(note, notes),
    )
    return Section("Unlabelled", "What to expect of a domain with no labels", body)
