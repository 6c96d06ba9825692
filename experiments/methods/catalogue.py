"""Every method that the studies compare, by name."""

import importlib.util
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from experiments.methods import (
    asp_mtl,
    cmsc,
    cral,
    dacl,
    dann,
    l1,
    linear,
    man,
    mbf,
    multitask,
    readings,
    supervised,
)
from mdat.errors import UserError

ALL, MLP, LABELLED = "amazon msuda fdu", "amazon msuda", "amazon fdu"
# The ledger's causes together, as MAN's code has them.
JOINT = {"averaging": False, "dense_adam": True, "epochs": 30}
JOINT_CNN = {"averaging": False, "epochs": 50}
# Each rival's weight on its unlabelled rows' loss, and the values that it is chosen from.
TRIED = {
    "after-dacl": ("disagreement", (0.01, 0.1, 1.0)),
    "after-mbf": ("frobenius", (0.3, 1.0, 3.0)),
    "after-cral": ("unlabelled", (0.03, 0.1, 0.3)),
}


@dataclass(frozen=True)
class Method:
    """`train(run)` builds a module, fits it within `run.steps` or `run.fit`, and returns it.

    The module has `SharedPrivate`'s `predict`. With no `train`, the method is the benchmark's own
    script. Each of `settings` replaces the script's value of that name, or else is a keyword.
    """

    train: Callable[..., Any] | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    benchmarks: str = ALL  # where it can run


def methods(benchmark: str) -> dict[str, Method]:
    """Those that can run on this benchmark."""
    joint = (JOINT_CNN if benchmark == "fdu" else JOINT) | {"normalisation": True}
    fit = supervised.train
    every = {
        "mdat": Method(),
        "alpha-0": Method(None, {"alpha": 0.0}),
        "mdat-centroid": Method(None, {"discrepancy": "centroid"}),
        "mdat-no-ramp": Method(None, {"ramp": False}),
        "mdat-dense-adam": Method(None, {"dense_adam": True}, MLP),
        "mdat-l1": Method(l1.train, {}, MLP),
        "linear": Method(linear.tf_idf),
        "nb-linear": Method(linear.teacher),
        "pooled": Method(fit, {}, LABELLED),
        "source-only": Method(fit, {}, "msuda"),
        "per-domain": Method(partial(fit, network=supervised.PerDomain)),
        "man-nll": Method(man.train, man.SETTINGS),
        "man-l2": Method(partial(man.train, l2=True), man.SETTINGS),
        "after-dacl": Method(dacl.train, dacl.SETTINGS),
        "after-mbf": Method(mbf.train, mbf.SETTINGS),
        "after-cral": Method(cral.train, cral.SETTINGS),
        "msda": Method(linear.msda, linear.MSDA, "msuda"),
        "dann": Method(dann.train_dann, {}, "msuda"),
        "mdan": Method(dann.train_mdan, dann.MDAN, "msuda"),
        "mdd": Method(dann.train_mdd, {}, "msuda"),
        "cmsc-ls": Method(partial(cmsc.train, loss=cmsc.squared), cmsc.SQUARED, "amazon"),
        "cmsc-svm": Method(partial(cmsc.train, loss=cmsc.hinge), cmsc.HINGE, "amazon"),
        "cmsc-log": Method(partial(cmsc.train, loss=cmsc.log), cmsc.LOG, "amazon"),
        "mt-cnn": Method(partial(fit, network=multitask.MTCNN), multitask.SETTINGS, "fdu"),
        "mt-dnn": Method(partial(fit, network=multitask.MTDNN), multitask.SETTINGS, "fdu"),
        "asp-mtl": Method(asp_mtl.train, asp_mtl.SETTINGS, "fdu"),
        # The ledger's. `study.datasets` gives the last five their own rows.
        "bounded": Method(readings.train, {"bounded": True}),
        "mdd-clock": Method(readings.train, {"schedule": "mdd"}),
        "batch-norm": Method(readings.train, {"normalisation": True}),
        "dense-adam": Method(None, {"dense_adam": True}, MLP),
        "unwhitened": Method(readings.train, {"whitened": False}, "fdu"),
        "other-folds": Method(None, {}, MLP),
        "all-rows": Method(None, {}, "msuda"),
        "joint-mdat": Method(readings.train, joint),
        "joint-alpha-0": Method(readings.train, joint | {"alpha": 0.0}),
        "joint-man": Method(man.train, JOINT | man.SETTINGS, MLP),  # which always normalises
    }
    every |= {f"{n}-epochs": Method(None, {"epochs": n}) for n in (15, 30, 50)}
    every |= {f"alpha-{x:g}": Method(None, {"alpha": x}) for x in (0.01, 0.1, 1.0, 2.0)}
    every |= {f"beta-{x:g}": Method(None, {"beta": x}) for x in (1.0, 2.0, 3.0, 5.0)}
    for name, (key, values) in TRIED.items():
        train, usual = every[name].train, every[name].settings
        every |= {f"{name}-{x:g}": Method(train, {**usual, key: x}) for x in values}
    return {name: method for name, method in every.items() if benchmark in method.benchmarks}


def method_in(file: Path) -> Method:
    """A user's own: the file's `train`, with its `SETTINGS` if it has any."""
    spec: Any = importlib.util.spec_from_file_location(f"own_method_{file.stem}", file)
    sys.path.append(str(file.parent))  # for the files beside it
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    if not callable(vars(module).get("train")):
        raise UserError(f"{file} has no function train(run): see docs/comparing.md")
    return Method(module.train, vars(module).get("SETTINGS", {}))
