"""What shapes a run: the settings, whose values head each script, and the code."""

import ast
import hashlib
import inspect
import site
import sysconfig
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, fields
from functools import partial
from pathlib import Path
from types import CodeType
from typing import Any, TypeVar

from mdat.models import SharedPrivate
from mdat.paper.vectors import WordVectors

WARM_UP = 0.1  # of the steps, under a pretrained encoder
LIBRARIES = sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()


@dataclass(frozen=True)
class Settings:
    alpha: float
    beta: float
    learning_rate: float
    batch_size: int
    epochs: int
    shared: int
    private: int
    dropout: float
    ramp: bool = True
    discrepancy: str = "paper"
    _: KW_ONLY
    averaging: bool = False  # keep the running average of the weights
    ramp_steps: int = 0  # the ramp's steps; 0 for the whole training
    semi_supervised: bool = False  # also learn from guesses for the unlabelled rows

    def record(self) -> dict[str, Any]:
        """As results.json holds them. A folder refuses runs with any others."""
        return dict(vars(self))

    def schedule(self, model: Any, optimizers: Sequence[Any]) -> Callable[[float], None]:
        """What sets the learning rates from the share of the training done: here, nothing."""
        return lambda progress: None


@dataclass(frozen=True, kw_only=True)
class MLPSettings(Settings):
    hidden: tuple[int, ...]
    dense_adam: bool = False


@dataclass(frozen=True, kw_only=True)
class CNNSettings(Settings):
    widths: tuple[int, ...]
    kernels: int
    word_dropout: float
    private_dropout: float
    vectors: WordVectors

    def record(self) -> dict[str, Any]:
        return super().record() | {"vectors": self.vectors.describe()}


@dataclass(frozen=True, kw_only=True)
class EncoderSettings(Settings):
    """Of `--encoder`. `learning_rate` is then that of all but the transformer."""

    encoder: str
    fingerprint: str
    encoder_rate: float
    private_dropout: float

    @staticmethod
    def over(script: Settings, name: str) -> "EncoderSettings":
        """A script's losses, batches and sizes, with what suits a transformer for the rest."""
        from mdat.encoder import encode, network

        encoder: Any = encode.training_encoder(name, "cpu")
        own = {each.name: getattr(script, each.name) for each in fields(Settings)}
        own |= dict(learning_rate=network.HEAD_RATE, encoder_rate=encoder.usual_rate)
        own |= dict(dropout=network.DROPOUT, private_dropout=network.PRIVATE_DROPOUT)
        own |= dict(epochs=network.PASSES, averaging=False, ramp_steps=0)
        return EncoderSettings(**own, encoder=name, fingerprint=encoder.fingerprint())

    def network(self, domains: Sequence[str], classes: int) -> SharedPrivate:
        """With a private extractor for each of `domains`."""
        from mdat.encoder.network import SharedPrivateEncoder

        sizes = self.shared, self.private, self.dropout, classes, self.private_dropout
        return SharedPrivateEncoder(domains, self.encoder, *sizes)

    def record(self) -> dict[str, Any]:
        return super().record() | {"encoder": Path(self.encoder).name}

    def schedule(self, model: Any, optimizers: Sequence[Any]) -> Callable[[float], None]:
        """The transformer gets a rate of its own. All rates warm up, then fall to zero."""
        from mdat.encoder.encode import Encoder

        own = {p for m in model.modules() if isinstance(m, Encoder) for p in m.parameters()}
        for optimizer in optimizers:
            moved = [p for group in optimizer.param_groups for p in group["params"] if p in own]
            for group in optimizer.param_groups:
                group["params"] = [p for p in group["params"] if p not in own]
            if moved:
                optimizer.add_param_group({"params": moved, "lr": self.encoder_rate})
        peaks = [group["lr"] for optimizer in optimizers for group in optimizer.param_groups]

        def set_rates(progress: float) -> None:
            groups = (group for optimizer in optimizers for group in optimizer.param_groups)
            for group, peak in zip(groups, peaks, strict=True):
                group["lr"] = peak * min(progress / WARM_UP, (1 - progress) / (1 - WARM_UP))

        return set_rates


S = TypeVar("S", bound=Settings)


def code_hash(*parts: Any) -> str:
    """Of these functions, and the functions, classes and constants that they name, in turn.

    Libraries count by name alone. Comments, docstrings and layout do not count.
    """
    return hashlib.sha256(ascii([*_describe(parts, {})]).encode()).hexdigest()[:12]


def _describe(part: Any, seen: dict[int, Any]) -> Iterator[object]:
    if isinstance(part, str | int | float | None):
        yield part
    elif id(part) not in seen:
        seen[id(part)] = part  # which also keeps its id from being used again
        yield getattr(part, "__qualname__", type(part).__qualname__)
        own: Any = part.fget if isinstance(part, property) else part
        for inner in _inside(inspect.unwrap(own)):
            yield from _describe(inner, seen)


def _inside(part: Any) -> Iterable[Any]:
    if isinstance(part, tuple | list | dict):
        return part.items() if isinstance(part, dict) else part
    if isinstance(part, partial):
        return part.func, part.args, sorted(part.keywords.items())
    if inspect.ismethod(part):
        return part.__func__, part.__self__
    if not _ours(inspect.getmodule(part if hasattr(part, "__qualname__") else type(part))):
        return ()
    if inspect.isfunction(part):
        return _source(part), part.__defaults__, part.__kwdefaults__, *_named_by(part)
    if inspect.isclass(part):
        own = [v for k, v in vars(part).items() if k[:2] != "__" or inspect.isfunction(v)]
        return *part.__bases__, *own
    return type(part), getattr(part, "__dict__", None)


def _named_by(function: Any) -> Iterator[Any]:
    """Its closure, and what it may read of its own module, and of our modules that it names."""
    codes, names = [function.__code__], dict[str, Any]()
    for code in codes:
        codes += [constant for constant in code.co_consts if isinstance(constant, CodeType)]
        names |= dict.fromkeys(code.co_names)
    scopes = [function.__globals__]
    for scope in scopes:
        for value in (scope[name] for name in sorted(names) if name in scope and name[:2] != "__"):
            if not inspect.ismodule(value):
                yield value
            elif _ours(value) and not any(vars(value) is known for known in scopes):
                scopes.append(vars(value))
    cells = (cell.cell_contents for cell in function.__closure__ or ())
    yield from (value for value in cells if not isinstance(value, list))  # a list is mostly a log


def _ours(module: Any) -> bool:
    """Whether it is mdat's or the user's, and not a library's. A notebook has no file."""
    if module is None or module.__name__.partition(".")[0] in ("mdat", "__main__"):
        return True
    file = getattr(module, "__file__", None)
    return file is not None and not file.startswith(LIBRARIES)


def _source(function: Any) -> object:
    try:
        tree = ast.parse(textwrap.dedent(inspect.getsource(function)))
    except (OSError, SyntaxError):  # typed at a prompt, or a lambda in the midst of a statement
        return function.__code__.co_code.hex(), function.__code__.co_consts
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef) and ast.get_docstring(node) is not None:
            del node.body[0]
    return ast.unparse(tree)
