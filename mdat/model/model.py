"""A trained model: the names of its labels and domains, over a backend that does the sums."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from mdat.errors import some_of
from mdat.linear.expectation import NEVER_SEEN, Expectation
from mdat.model.decision import Decision
from mdat.model.folder import MANIFEST, Stored, write_folder
from mdat.table.columns import Layout
from mdat.table.frames import read_rows
from mdat.table.markup import as_read
from mdat.table.names import NO_DOMAIN, Value, canonical, key_among
from mdat.table.table import Table

DESCRIBED = dict(labels=list, domains=list, unlabelled_domains=list, columns=dict, header=bool)
CHUNK = 1024  # texts turned into features at once
NAMED = 20  # new domains that get a caution; a column of ids must not flood the screen
MISMATCH = "its labels, domains or encoder do not match its weights"


class Backend(Protocol):
    """One kind of model. `saved_model.py` lists the kinds."""

    kind: str

    def scores(self, texts: Any, slots: np.ndarray, cached: bool) -> np.ndarray:
        """(texts, labels) calibrated logits. With `cached`, slow features may be kept on disk."""

    def stored(self) -> Stored: ...

    @staticmethod
    def restore(stored: Stored) -> "Backend":
        """A ValueError names what is damaged."""


class DomainGains(NamedTuple):
    """For each labelled row: 1 if it was guessed right, 0 if wrong, or -1 if it was not scored."""

    together: np.ndarray  # from the other folds' rows, of all domains
    alone: np.ndarray  # from those of its own domain
    unlabelled: np.ndarray  # from other domains' labels, and its own domain's bare texts


@dataclass(frozen=True)
class Training:
    """What a learner found out while it fitted a model. None of it is saved with the model."""

    record: dict[str, Any] = field(default_factory=dict)  # for results.json
    notes: Sequence[str] = ()  # for the user
    # The rest is from a learner that cross-validates.
    held_out: np.ndarray | None = None  # (labelled rows, labels), from folds that left each out
    refit: "Callable[[np.ndarray, Any], Model] | None" = None  # `fit`, with what the folds chose
    gains: Callable[[], DomainGains] | None = None


@dataclass
class Model:
    """`labels` names the columns of the probabilities. Several threads may call `predict`."""

    backend: Backend
    labels: list[Value]
    domains: list[str]
    unlabelled_domains: list[str]  # seen in training, but with no labels
    columns: dict[str, str]  # where training found the text, label and domain, and how it read them
    header: bool
    new_domains: dict[str, Expectation] = field(default_factory=dict)  # those, and NEVER_SEEN
    training: Training = field(default=Training(), repr=False, compare=False)
    decision: Decision = field(default_factory=Decision)
    _cautioned: set[str] = field(default_factory=set, init=False, repr=False)

    @staticmethod
    def restore(backend: type[Backend], stored: Stored) -> "Model":
        described = {name: stored.manifest[name] for name in DESCRIBED}
        for name, value in described.items():
            items = value.values() if type(value) is dict else value if type(value) is list else ()
            item = Value if name == "labels" else str
            if type(value) is not DESCRIBED[name] or not all(isinstance(v, item) for v in items):
                raise ValueError(f"{name!r} in {MANIFEST} is not as it was written")
        expected = dict(stored.manifest.get("new_domains", {})).items()
        described["new_domains"] = {name: Expectation(**each) for name, each in expected}
        decision = Decision(stored.arrays.get("decision.thresholds"))
        return Model(backend.restore(stored), **described, decision=decision)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"training": Training()}

    @property
    def known_domains(self) -> list[str]:
        return self.domains + self.unlabelled_domains

    @property
    def never_seen_slot(self) -> int:
        return len(self.known_domains) + 1 if NEVER_SEEN in self.new_domains else 0

    def predict(self, texts: Any, domain: Any = None) -> tuple[list[Any], np.ndarray]:
        """Each text's label, or list of labels, and (texts, labels) probabilities.

        `domain` is one name, or one for each text. A data frame is read by the columns that
        training used.
        """
        texts, names, _ = read_rows(texts, domain, Layout(trained=self.columns))
        names = names or [None] * len(texts)
        for caution in self.cautions(names):
            warnings.warn(caution, stacklevel=2)
        found = self.read(texts, names)
        return self.decision.names(self.decision.decide(found), self.labels), found

    def read(self, texts: Sequence[str], names: Sequence[Value | None]) -> np.ndarray:
        """The probabilities for texts as a user wrote them, each with its domain."""
        return self.probabilities(as_read(texts, self.columns), self.slots(names))

    def answer(self, table: Table, rows: np.ndarray) -> np.ndarray:
        """The probabilities for rows of a table that is being trained on."""
        slots = self.slots(table.all_domains)[table.domain_of[rows]]
        return self.probabilities(table.inputs(rows), slots, cached=True)

    def probabilities(self, texts: Any, slots: np.ndarray, cached: bool = False) -> np.ndarray:
        """(texts, labels). `cached` keeps an encoder's features on disk, as training does."""
        found = np.empty((len(slots), len(self.labels)), np.float32)
        for start in range(0, len(slots), CHUNK):
            part = slice(start, start + CHUNK)
            scores = self.backend.scores(texts[part], slots[part], cached)
            found[part] = self.decision.probabilities(scores)
        return found

    def slots(self, names: Sequence[Value | None]) -> np.ndarray:
        """Each domain's *slot*: its place in `known_domains`, from 1.

        None has the slot of the rows that had no domain, or of the only domain, or else 0. A
        domain that training never saw has the slot after the last, if the model has one, or else 0.
        """
        key = key_among(self.known_domains)
        known = {key(name): slot for slot, name in enumerate(self.known_domains, 1)}
        unnamed, unseen = (
            known.setdefault(key(NO_DOMAIN), int(len(known) == 1)),
            self.never_seen_slot,
        )
        found = [unnamed if name is None else known.get(key(name), unseen) for name in names]
        return np.array(found, np.int64)

    def cautions(self, names: Iterable[Value | None]) -> list[str]:
        """How far to trust the answers for those domains that had no labels. Each is said once."""
        if len(self._cautioned) >= NAMED:
            return []
        named = {
            canonical(name): name for name in dict.fromkeys(names) if name not in (None, NO_DOMAIN)
        }
        fresh = [name for key, name in named.items() if key not in self._cautioned]
        said, unseen = [], []
        for name, slot in zip(fresh, self.slots(fresh).tolist(), strict=True):
            if slot == self.never_seen_slot:
                unseen.append(repr(str(name)))
            elif (trained := self.known_domains[slot - 1]) in self.domains:
                continue
            elif expected := self.new_domains.get(trained):
                said.append(f"Training had no labels of {trained!r}. {expected.describe(trained)}")
            self._cautioned.add(canonical(name))
        if unseen:
            noun = "domains" if len(unseen) > 1 else "domain"
            expected = self.new_domains.get(NEVER_SEEN)
            said.append(
                f"Training never saw the {noun} {some_of(unseen)}. A new domain uses the shared "
                f"features alone. Trained on: {some_of(self.known_domains)}; for rows of those, "
                f"name theirs, or none. {expected.describe(NEVER_SEEN) if expected else ''}".strip()
            )
        return said

    def save(self, folder: str | Path) -> None:
        stored, thresholds = self.backend.stored(), self.decision.thresholds
        described = {name: getattr(self, name) for name in DESCRIBED}
        described["new_domains"] = {name: e._asdict() for name, e in self.new_domains.items()}
        manifest = {"kind": self.backend.kind} | stored.manifest | described
        arrays = stored.arrays | ({} if thresholds is None else {"decision.thresholds": thresholds})
        write_folder(Path(folder).expanduser(), replace(stored, arrays=arrays, manifest=manifest))
