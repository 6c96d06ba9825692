"""One run of a paper's script, and the experiment that repeats it for each fold and seed."""

from collections.abc import Callable, Iterator, Sequence
from statistics import fmean
from typing import Any, Generic

import torch
from torch import nn

from mdat.data import Batches, Dataset
from mdat.errors import notice
from mdat.losses import classification_loss
from mdat.models import SharedPrivate
from mdat.paper import report
from mdat.paper.code import code_hash, differences, functions_of
from mdat.paper.epochs import Epochs, Part
from mdat.paper.figures import draw_curves
from mdat.paper.folder import Folder
from mdat.paper.results import Record
from mdat.paper.scoring import run_record, score, variant_name
from mdat.paper.settings import EncoderSettings, S
from mdat.paper.trials import Experiment, Plan, run_trials
from mdat.rows import Batch

CPU = torch.device("cpu")


class Run(Epochs, Generic[S]):
    """One seed on one dataset. A script's `train` builds a model and loops over `steps`."""

    defined_by: Sequence[Callable] = ()  # the functions that train it

    def __init__(
        self, dataset: Dataset, settings: S, seed: int, folder: Folder, device: torch.device = CPU
    ) -> None:
        name = f"{variant_name(dataset.variant)}-seed-{seed}".removeprefix("-")
        super().__init__(name, seed, settings.epochs, device, folder)
        self.dataset, self.settings = dataset, settings
        self.averaging = getattr(settings, "averaging", False)

    def steps(
        self, batch_size: int, model: nn.Module, *others: Part
    ) -> Iterator[tuple[float, Batch]]:
        """Every step's share of the training done, and its batch. See `Epochs.iterate`.

        With `--encoder`, this also sets the learning rates of the optimisers among `others`.
        """
        self._note_code(model, *others)
        draw = Batches(self.dataset, batch_size, self.seed, self.device)
        length = self.dataset.steps_per_epoch(batch_size)
        steps = self.iterate(length, draw, lambda: fmean(self._dev(model).values()), model, *others)
        if not isinstance(self.settings, EncoderSettings):
            return steps
        from mdat.encoder.network import Transformer
        from mdat.paper.pace import paced

        pretrained = nn.ModuleList(m for m in model.modules() if isinstance(m, Transformer))
        optimizers = [part for part in others if isinstance(part, torch.optim.Optimizer)]
        return paced(steps, optimizers, pretrained, self.settings.encoder_rate)

    def result(self, model: nn.Module, dev_only: bool = False) -> Record:
        """The finished run as `results.json` holds it. Only this reads test rows."""
        dev = self._dev(model)
        test = {
            domain: None if dev_only else score(model, domain, split)
            for domain, split in self.dataset.test.items()
        }
        history = self.history() | {"dev_accuracy": round(fmean(dev.values()), 4)}
        lazy = self.device.type == "cpu" and any(getattr(m, "sparse", 0) for m in model.modules())
        history |= {"adam": "lazy" if lazy else "dense"} if "epoch" in history else {}
        return run_record(self.dataset.variant, history, dev, test)

    def _note_code(self, *parts: Part) -> None:
        layers = [type(m) for part in parts if isinstance(part, nn.Module) for m in part.modules()]
        self.code = _training_hash(self.defined_by, layers)
        if others := [r["name"] for r in self.folder.runs if r.get("code", self.code) != self.code]:
            notice(
                f"{self.name}: the code of the model or the loss has changed since {others[-1]}."
            )

    def _dev(self, model: nn.Module) -> dict[str, float]:
        """In adaptation, the sources' rows are scored as the target's will be."""
        target = str(self.dataset.variant.get("target", ""))
        splits = self.dataset.dev.items()
        return {d: score(model, target or d, split)["accuracy"] for d, split in splits}


def _training_hash(functions: Sequence[Callable], layers: Sequence[type]) -> str:
    """What `results.json` records of the code: the loop's, the layers' and the losses' files."""
    return code_hash([*functions, *layers, classification_loss])


def run_script(
    name: str,
    train: Callable[[Run[S]], Any],
    datasets: Sequence[Dataset],
    settings: S,
    plan: Plan,
    domains: Sequence[str],
    more: Callable[[Dataset, Record], Record] = lambda _, run: run,
) -> list[Record]:
    """Train on every dataset with every seed, and print the table. `more` adds to a run's entry."""
    recorded = {"experiment": name, **settings.record(), "domains": domains, "seed": plan.seeds[0]}
    folder = plan.folder(plan.out, recorded | plan.record(datasets[0].digest), domains)
    # Unlike a run's own hash, this needs no model, so it can be held against finished runs.
    script = _training_hash(functions_of(train), [SharedPrivate])

    def complete(dataset: Dataset, name: str, seed: int) -> Record:
        run = Run(dataset, settings, seed, folder, plan.device)
        run.defined_by = functions_of(train)
        model = train(run)
        folder.save_weights(name, model, dataset.vocabulary)
        made = {"script": script, "model": getattr(model, "kind", None)}
        return more(dataset, run.result(model, plan.dev_only) | made)

    run_trials(plan, Experiment(folder, {variant_name(d.variant): d for d in datasets}, complete))
    print(report.benchmark_table(folder.settings, folder.runs, domains, name), end="")
    print(differences(folder.runs, script))
    if plan.out:
        draw_curves(folder.runs, plan.out / "curves.png")
    return folder.runs
