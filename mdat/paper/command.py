"""The flags of the paper's three scripts, and the experiment that they ask for."""

import sys
import time
from argparse import Namespace
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import torch

from mdat import data, flags, ranks
from mdat.errors import notice, some_of
from mdat.fast.optimizers import Adam, descend
from mdat.flags import SAMPLE_EPOCHS, choose, number, path
from mdat.models import SharedPrivateCNN
from mdat.paper import report
from mdat.paper.folder import FORMAT, Folder, Record, contents, migrated, unfinished, variant_name
from mdat.paper.run import Run
from mdat.paper.settings import CNNSettings, EncoderSettings, Settings, code_hash


def parse(name: str, description: str | None, s: Settings, argv: Sequence[str] | None) -> Namespace:
    """The flags of the script `name`: amazon, fdu or msuda. One that is not given is None."""
    words, parser = sys.argv[1:] if argv is None else list(argv), flags.Parser(description)
    if any(word.partition("=")[0] in ("--table", "--help", "-h") for word in words):
        from mdat.paper.tables import table_parser

        parser = table_parser(description)
    add, real, whole = parser.add_argument, number(float, 0), number(int, 1)
    on: dict = {"action": "store_const", "const": True}
    off: dict = {"action": "store_const", "const": False}
    flags.add_data_flags(parser)
    add("--domains", nargs="+", metavar="NAME", help=f"of: {' '.join(data.domains_of(name))}")
    add("--out", type=path, metavar="DIR", help="keep results, weights and checkpoints here")
    add("--no-weights", **on, help="keep a finished run's results in --out, and not its weights")
    add("--allow-changed-code", **on, help="go on in an --out whose runs other code has made")
    flags.add_gpu_flag(parser)
    flags.add_trial_flags(parser)
    add("--dev-only", action="store_true", help="compute no test score; for tuning")
    add("--epochs", type=whole, help=f"default: {s.epochs}; {SAMPLE_EPOCHS} on --sample")
    add("--alpha", type=real, help=f"J_D's weight rises from 0 towards a tenth of this ({s.alpha})")
    text = f"the steps over which it rises ({s.ramp_steps}), or 0 for the whole training"
    add("--ramp-steps", type=number(int, 0), metavar="N", help=text)
    add("--no-ramp", dest="ramp", **off, help="J_D's weight is alpha itself, from the first step")
    add("--beta", type=real, help=f"exp of the margin ({s.beta})")
    text = "eq. 24 as printed (default), or each domain against the centroid, as in eq. 20"
    add("--discrepancy", choices=["paper", "centroid"], help=text)
    add("--semi-supervised", **on, help="also learn guesses for unlabelled rows; not the paper's")
    add("--lr", dest="learning_rate", type=number(float, 1e-12), help=f"({s.learning_rate})")
    add("--batch-size", type=whole, help=f"labelled rows from each domain ({s.batch_size})")
    add("--no-averaging", dest="averaging", **off, help="keep an epoch's last weights")
    parser.set_defaults(folds=None, target=None, embeddings=None, encoder=None, encoder_rate=None)
    if name == "fdu":
        text = "word2vec text or binary, or GloVe text (default: train word2vec on the corpus)"
        add("--embeddings", type=path, metavar="FILE", help=text)
    else:
        add("--dense-adam", **on, help="update all the MLP's input rows at each step, as GPUs do")
    if name == "msuda":
        add("--target", nargs="+", metavar="NAME", help="of --domains (default: each in turn)")
    if name == "amazon":
        add("--folds", nargs="+", metavar="K", help="from 0 to 4 (default: all)")
    else:
        add("--encoder", metavar="NAME", help="a transformer to tune: hub name or folder")
        add("--encoder-lr", dest="encoder_rate", type=real, help="(1e-4 at a width of 384)")
    add("--table", type=path, nargs="+", metavar="FILE", help="your own text, labels and domains")

    args = parser.parse_intermixed_args(words)
    if args.table and (args.sample or args.folds):
        parser.error(f"--{'sample' if args.sample else 'folds'} is not for --table")
    if args.semi_supervised and args.epochs == 1:
        parser.error("--semi-supervised needs two --epochs or more: the first makes the teacher")
    if args.encoder_rate is not None and not args.encoder:
        parser.error("--encoder-lr is only for --encoder")
    if args.encoder and args.embeddings:
        parser.error("--embeddings does not go with --encoder, which has its own")
    if args.encoder and name == "msuda" and not args.table:
        parser.error("--encoder needs --table here: Amazon's reviews come without text")
    return args


class Experiment:
    """What a script's flags ask for: every fold or target with every seed, in one folder."""

    def __init__(self, name: str, script: Settings, args: Namespace, method: Callable) -> None:
        self.args, self.name = args, f"{name} table" if args.table else name
        self.datasets: Sequence[Any]
        if args.table:
            from mdat.paper.tables import load_table

            domains, self.datasets = load_table(name, args)
        else:
            domains = choose("--domains", args.domains, data.domains_of(name, args.sample))
            parts = choose("--folds", args.folds, range(data.FOLDS))
            if name == "msuda":
                parts = choose("--target, one of --domains,", args.target, domains)
            self.datasets = data.load_benchmark(name, parts, domains, args.data, args.sample)
        self.plan, self.settings = flags.start(args), self._settings(script)
        stored = {"experiment": self.name, **self.settings.record(), "domains": domains}
        stored |= {"seed": args.seed, **self.plan.record(self.datasets[0].digest)}
        self.folder = Folder(args.out, stored, domains, code_hash(method), args.allow_changed_code)

    def runs(self) -> Iterator[Run]:
        """Those that the folder lacks; under torchrun, this rank's share. `finish` each."""
        cases = {variant_name(dataset.variant): dataset for dataset in self.datasets}
        for trial in unfinished(self.folder.trials(cases, self.plan.seeds)):
            run = Run(trial.case, self.settings, trial.seed, self.folder, self.plan.device)
            self._trial, run.later = trial, trial.later
            if isinstance(s := self.settings, CNNSettings):
                vectors = replace(s.vectors, then=partial(_seconds_of, run))
                run.settings = replace(s, vectors=vectors)
            yield run
        bare = [run["name"] for run in self.folder.runs if run.get("weights") is False]
        if bare and not self.args.no_weights:
            notice(f"{some_of(bare)} ran with --no-weights; for weights, use another --out.")
        if self.args.out and not ranks.rank():
            report.save_curves(self.folder.runs, self.args.out)
            if self.args.table:
                from mdat.paper.backend import save_manifest

                save_manifest(self.folder, self.datasets[0].table)

    def finish(self, run: Run, model: Any, test: Mapping[str, Record] | None) -> None:
        """Keep the run's weights and its scores."""
        if not self.args.no_weights:
            self.folder.save_weights(run.name, model, run.dataset.vocabulary)
        record = run.result(model, test) | ({"weights": False} if self.args.no_weights else {})
        if self.args.table:
            from mdat.paper.tables import with_baselines

            record = with_baselines(record, run.dataset, tested=test is not None)
        self._trial.finish(record, run.device)

    def table(self) -> str:
        """Accuracy by domain, over all the folder's runs, and what to know in reading it."""
        folder, codes = self.folder, dict[str, list[str]]()
        lines = [report.benchmark_table(folder.settings, folder.runs, folder.domains, self.name)]
        curves = (run["curves"].get("j_d_weight", []) for run in folder.runs)
        if weights := [weight for curve in curves for weight in curve if weight is not None]:
            lines.append(
                f"Alpha is {self.settings.alpha:g}. The weight applied to J_D, as an epoch's mean, "
                f"reached {max(weights):.4f}."
            )
        for run in folder.runs:
            codes.setdefault(run.get("code_hash", "not recorded"), []).append(run["name"])
        if codes.keys() != {folder.code}:
            made = "; ".join(f"{', '.join(names)} ({code})" for code, names in codes.items())
            lines.append(f"The present code ({folder.code}) did not make all these runs: {made}.")
        return "\n".join(lines)

    def _settings(self, s: Any) -> Settings:
        """The script's, with each flag in place of the value that it is named after."""
        if self.args.encoder:
            s = EncoderSettings.over(s, self.args.encoder)
        elif self.args.sample:
            s = replace(s, epochs=SAMPLE_EPOCHS)
        given = {k: v for k, v in vars(self.args).items() if k in vars(s) and v is not None}
        kept = {k: v for k, v in self._as_begun(s).items() if k not in given and v != vars(s)[k]}
        if kept:
            notice(f"{self.args.out} goes on with the {', '.join(kept)} that it was begun with.")
        return replace(s, **kept, **given)

    def _as_begun(self, s: Any) -> Record:
        """A folder of format 1 goes on with what it stored, where the defaults are now others."""
        found = next(contents(self.args.out), None) if self.args.out else None
        begun = found and (found[1]["format"], migrated(found[1]["settings"]))
        version, stored = next(filter(None, ranks.gather(begun)), (FORMAT, {}))
        if version == FORMAT or stored.get("experiment") != self.name:
            return {}
        kept = {name: stored[name] for name in ("epochs", "averaging", "ramp_steps")}
        if isinstance(recipe := stored.get("vectors"), dict) and "vectors" in vars(s):
            recipe.pop("whitened", None)
            kept["vectors"] = replace(s.vectors, recipe=recipe)
        return kept


def _seconds_of(run: Run) -> float:
    """Roughly, of this run and those after it: from a few steps of the CNN on random vectors."""
    s, dataset, times = run.settings, run.dataset, []
    with torch.random.fork_rng([run.device] if run.device.type == "cuda" else []):
        sizes = s.widths, s.kernels, s.shared, s.private, s.dropout
        model = SharedPrivateCNN([*dataset.train], torch.randn(dataset.inputs, 100), *sizes)
        optimizer = Adam(model.to(run.device).parameters(), s.learning_rate)
        for batch in data.Batches(dataset, s.batch_size, 0, run.device)(range(5)):
            descend(optimizer, model(batch.rows, batch.sizes).sum().cpu())
            times.append(time.monotonic())
    steps = dataset.steps_per_epoch(s.batch_size) * s.epochs * (1 + run.later)
    return (times[-1] - times[1]) / 3 * steps
