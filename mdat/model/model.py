"""A trained model: the names of its labels and domains, over a backend that does the sums."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from mdat.errors import notice, some_of
from mdat.linear.expectation import NEVER_SEEN, Expectation
from mdat.model.folder import MANIFEST, Stored, write_folder
from mdat.table.columns import Layout
from mdat.table.frames import is_frame, read_rows
from mdat.table.names import Value, canonical, key_among
from mdat.table.table import Table

DESCRIBED = dict(labels=list, domains=list, unlabelled_domains=list, columns=dict, header=bool)
CHUNK = 1024  # texts turned into features at once
NAMED = 20  # new domains that get a notice; a column of ids must not flood the screen
MISMATCH = "its labels, domains or encoder do not match its weights"


class Backend(Protocol):
    """One kind of model. `estimator/backends.py` lists the kinds."""

    kind: str

    def probabilities(self, texts: Any, slots: np.ndarray, cached: bool) -> np.ndarray:
        """(texts, labels). See `Model.slots`. With `cached`, slow features may be kept on disk."""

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
    columns: dict[str, str]  # where training found the text, the label and the domain
    header: bool
    new_domains: dict[str, Expectation] = field(default_factory=dict)  # those, and NEVER_SEEN
    training: Training = field(default=Training(), repr=False, compare=False)
    _warned: set[str | None] = field(default_factory=set, init=False, repr=False)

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
        return Model(backend.restore(stored), **described)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"training": Training()}

    def __getattr__(self, name: str) -> Any:
        """These parts of a backend were released as the model's own."""
        if name not in ("network", "ngrams", "encoder"):
            raise AttributeError(f"'Model' object has no attribute {name!r}")
        return getattr(self.backend, name)

    @property
    def known_domains(self) -> list[str]:
        return self.domains + self.unlabelled_domains

    def predict(
        self, texts: Iterable[str], domain: Value | Iterable[Value | None] | None = None
    ) -> tuple[list[Value], np.ndarray]:
        """A label for each text, and (texts, labels) probabilities.

        `domain` is one name, or one for each text. A domain that training never saw gets the
        shared features alone; so does None, unless the model has only one domain. A data
        frame is read by the columns that training used.
        """
        if is_frame(texts):
            texts, domain, _ = read_rows(texts, domain, Layout(trained=self.columns))
        if isinstance(texts, str):
            raise TypeError("texts must be a list of strings, not one string")
        texts = list(texts)
        for row, text in enumerate(texts):
            if not isinstance(text, str):
                raise TypeError(f"texts[{row}] is {text!r}, not a string; use '' for a gap")
        if isinstance(domain, Iterable) and not isinstance(domain, str):
            names = list(domain)
        else:
            names = [domain] * len(texts)
        if len(names) != len(texts):
            raise ValueError(f"{len(texts)} texts, but {len(names)} domains")
        found = self.probabilities(texts, self.slots(names))
        return [self.labels[best] for best in found.argmax(1)], found

    def answer(self, table: Table, rows: np.ndarray) -> np.ndarray:
        """The probabilities for rows of a table that is being trained on. It gives no notice."""
        slots = self.slots(table.all_domains, quiet=True)[table.domain_of[rows]]
        return self.probabilities(table.inputs(rows), slots, cached=True)

    def slots(self, names: Sequence[Value | None], quiet: bool = False) -> np.ndarray:
        """Each domain's *slot*: its place in `known_domains`, from 1; 0 for None.

        A domain that training never saw has the slot after those, if training could try how such
        a domain does, and otherwise 0.
        """
        key = key_among(self.known_domains)
        known = {key(name): slot for slot, name in enumerate(self.known_domains, 1)}
        unnamed = 1 if len(known) == 1 else 0
        slots = [unnamed if name is None else known.get(key(name), -1) for name in names]
        if not quiet and len(self._warned) < NAMED:
            pairs = zip(names, slots, strict=True)
            self._note_new({n: slot for n, slot in pairs if slot < 0 or slot > len(self.domains)})
        return np.array([self.never_seen_slot if slot < 0 else slot for slot in slots], np.int64)

    @property
    def never_seen_slot(self) -> int:
        return len(self.known_domains) + 1 if NEVER_SEEN in self.new_domains else 0

    def _note_new(self, slots: dict[Any, int]) -> None:
        """Says once of each domain that had no labels how far to trust its answers."""
        unseen = []
        for name, slot in slots.items():
            if (key := canonical(name)) in self._warned:
                continue
            self._warned.add(key)
            if slot < 0:
                unseen.append(repr(str(name)))
            elif expected := self.new_domains.get(trained := self.known_domains[slot - 1]):
                notice(f"Training had no labels of {trained!r}. {expected.describe(trained)}")
        if unseen:
            noun = "domains" if len(unseen) > 1 else "domain"
            notice(
                f"Training never saw the {noun} {some_of(unseen)}. A new domain uses the shared "
                f"features alone. Trained on: {some_of(self.domains)}."
            )
            if expected := self.new_domains.get(NEVER_SEEN):
                cure = "For rows of trained domains, name theirs, or none (predict.py --no-domain)."
                notice(f"{expected.describe(NEVER_SEEN)} {cure}")

    def probabilities(
        self, texts: list[str], slots: np.ndarray, cached: bool = False
    ) -> np.ndarray:
        """(texts, labels). `cached` keeps an encoder's features on disk, as training does."""
        found = np.empty((len(slots), len(self.labels)), np.float32)
        for start in range(0, len(slots), CHUNK):
            part = slice(start, start + CHUNK)
            found[part] = self.backend.probabilities(texts[part], slots[part], cached)
        return found

    def save(self, folder: str | Path) -> None:
        stored = self.backend.stored()
        described = {name: getattr(self, name) for name in DESCRIBED}
        described["new_domains"] = {name: e._asdict() for name, e in self.new_domains.items()}
        manifest = {"kind": self.backend.kind} | stored.manifest | described
        write_folder(Path(folder).expanduser(), replace(stored, manifest=manifest))
