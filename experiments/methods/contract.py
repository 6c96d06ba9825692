"""What a study needs of a method. `tests/experiments/test_methods.py` holds every method to it."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from torch import nn

from mdat.paper.results import read
from mdat.paper.run import Run
from mdat.paper.settings import S


@dataclass(frozen=True)
class Method:
    """`train(run)` builds a module, fits it within `run.steps` or `run.fit`, and returns it.

    The module has `SharedPrivate`'s `predict`, and all that it learnt from labels is in its
    `state_dict`. With no `train`, the method is the benchmark's own script. Each of `settings`
    replaces the script's value of that name, or else is passed to `train` as a keyword.
    """

    name: str
    train: Callable[..., nn.Module] | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)

    def over(self, script: S) -> S:
        return replace(script, **{k: v for k, v in self.settings.items() if k in vars(script)})

    def fit(self, run: Run, script: Callable[[Run], nn.Module]) -> nn.Module:
        own = {k: v for k, v in self.settings.items() if k not in vars(run.settings)}
        return (self.train or script)(run, **own)


class Reloading(Run):
    """A run that trains nothing: a method's model gets the weights in the folder's `<name>.pt`."""

    def steps(self, batch_size: int, model: nn.Module, *others: object) -> Iterator:
        self.fit(model, dict)
        return iter(())

    def fit(self, model: nn.Module, solve: Callable) -> None:
        assert self.folder.path
        model.load_state_dict(read(self.folder.path / f"{self.name}.pt", "weights")["weights"])
