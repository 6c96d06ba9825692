"""Module names of the release of format 2 that have since moved. Nothing new imports these.

Each old name lists today's module first, and then where any of its other names went. The files
beside this one adapt the types that were merged.
"""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

MOVED = {
    "commands.recipe": ["commands.train_flags"],
    "files.tables": ["files.opened", "files.opened: Table=TableFile"],
    "paper.saved": ["paper.backend", "format2.models: PaperModel"],
    "paper.table": ["paper.datasets", "format2.tables: Table=PaperTable"],
    "recipe.adapt": ["linear.adapt", "format2.linear: adapt"],
    "recipe.baseline": ["table.baseline"],
    "recipe.benchmarks": ["format2.benchmarks", "commands.benchmark: Choice=Benchmark"],
    "recipe.blend": ["linear.blend"],
    "recipe.blended": ["linear.blended", "linear.packing: compact", "format2.linear: fit_sum"],
    "recipe.corpus": ["table.splits", "table.reading: Tables=Sources", "format2.tables: Corpus"],
    "recipe.correct": ["updates.correct"],
    "recipe.estimator": ["estimator.classifier"],
    "recipe.experts": ["linear.experts", "format2.linear: Sample Expert count_experts fit_experts"],
    "recipe.explain": ["explanations.explain", "format2.models: require_linear"],
    "recipe.features": ["linear.features"],
    "recipe.fit": [
        "linear.fit",
        "format2.linear: Fitted fit solve",
        "solvers.sample: matrix",
        "table.table: COLUMNS ONLY_DOMAIN",
    ],
    "recipe.folds": ["linear.folds"],
    "recipe.hashing": ["corpora.hashing"],
    "recipe.inputs": ["table.frames", "table.frames: Rows=TextRows"],
    "recipe.linear": ["linear.scorer", "linear.weights: Table=SparseWeights"],
    "recipe.loaded": ["estimator.loaded", "estimator.loaded: Answers=ModelMethods"],
    "recipe.network.count_model": ["network.count_model"],
    "recipe.network.fit": ["network.fit", "network.learner: learner"],
    "recipe.network.guesses": ["network.guesses"],
    "recipe.network.ngrams": ["network.ngrams"],
    "recipe.network.runs": [
        "network.learner",
        "format2.drivers: network_trainer corpus_task",
        "format2.benchmarks: network_method case_task",
    ],
    "recipe.network.settings": ["network.settings", "network.settings: Recipe=NetworkSettings"],
    "recipe.network.stored": [
        "network.backend",
        "commands.as_network: as_network",
        "format2.drivers: arrays predict",
    ],
    "recipe.network.task": ["network.task", "network.learner: Learner=NetworkLearner"],
    "recipe.progress": ["commands.progress"],
    "recipe.saved_model": [
        "model.model",
        "model.folder: FORMAT PART",
        "estimator.backends: load_model",
        "format2.models: Model",
    ],
    "recipe.scores": ["table.scores"],
    "recipe.settings": ["linear.settings"],
    "recipe.spans": ["explanations.spans"],
    "recipe.splits": ["table.splits"],
    "recipe.table_run": [
        "commands.table",
        "commands.out_folder: RESULTS resume_state",
        "format2.drivers: Outcome Trainer run_table",
    ],
    "recipe.trainer": ["format2.drivers"],
    "recipe.transfer": [
        "linear.gains",
        "model.model: Transfer=DomainGains",
        "format2.linear: measure_transfer",
    ],
    "recipe.update": ["updates.update"],
    "recipe.update_run": ["commands.update"],
    "recipe.weights": ["linear.weights", "linear.weights: Table=SparseWeights"],
    "review.suspects": ["review.wrong_labels", "format2.drivers: write_suspects"],
    "runs.weights": ["estimator.weights"],
}
PACKAGES = "recipe", "recipe.network"


def find_spec(name: str) -> ModuleSpec | None:
    old = name.removeprefix("mdat.")
    if old not in MOVED and old not in PACKAGES:
        return None
    return ModuleSpec(name, Loader(), is_package=old in PACKAGES)


class Loader:
    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        old = module.__name__.removeprefix("mdat.")
        if old in PACKAGES:
            return
        successor, *others = MOVED[old]
        today = import_module(f"mdat.{successor}")
        if not others:
            sys.modules[module.__name__] = today
            return
        vars(module).update({k: v for k, v in vars(today).items() if not k.startswith("__")})
        for home, names in (entry.split(":") for entry in others):
            for name in names.split():
                was, _, now = name.partition("=")
                setattr(module, was, getattr(import_module(f"mdat.{home}"), now or was))


class StandsFor(type):
    """Of a released class that subclasses today's: all of today's instances count as its own."""

    def __instancecheck__(cls, instance: Any) -> bool:
        released = cls.__module__.startswith(__name__)
        return type.__instancecheck__(cls.__bases__[-1] if released else cls, instance)
