"""Runs one of the paper's scripts: on its benchmark, on the sample, or on a user's table."""

from argparse import SUPPRESS, Namespace
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, cast

from mdat import data, ranks
from mdat.cli.flags import SAMPLE_EPOCHS, TrainingParser, choose, number, path
from mdat.cli.plan import overridden, start
from mdat.cli.table_flags import TABLE_FLAGS, TableParser, add_table_flags, layout_from
from mdat.errors import UserError, notice
from mdat.paper.backend import save_manifest
from mdat.paper.baselines import baseline_scores
from mdat.paper.datasets import dataset_of, usual_targets
from mdat.paper.folder import stored_settings
from mdat.paper.results import Record
from mdat.paper.run import Run, run_script
from mdat.paper.settings import EncoderSettings, S
from mdat.paper.trials import Plan
from mdat.table.names import canonical
from mdat.table.reading import Sources, read_table

MOST_MLPS = 50  # each takes about 100 MB to train
LONG_ADAPTATION = 15  # msuda.py's epochs on a table, as short texts learn slowly; and in format 1
ENCODER_EPOCH_ROWS = 320  # at least; a transformer needs fewer steps


class PaperParser(TrainingParser, TableParser):
    def add_encoder(self) -> None:
        add = self.add_argument_group("a pretrained transformer (docs/encoders.md)").add_argument
        add(
            "--encoder", metavar="NAME", help="tune this under the extractors: a hub name or folder"
        )
        own: dict = {"default": SUPPRESS, "help": "its learning rate (1e-4 at a width of 384)"}
        add("--encoder-lr", dest="encoder_rate", type=number(float, 0), metavar="RATE", **own)

    def parse(self, argv: Sequence[str] | None) -> Namespace:
        args = parse_with_table(self, argv)
        if "encoder_rate" in args and not args.encoder:
            self.error("--encoder-lr is only for --encoder")
        if vars(args).get("encoder") and vars(args).get("embeddings"):
            self.error("--embeddings does not go with --encoder, which has its own")
        return args


def parse_with_table(parser: TableParser, argv: Sequence[str] | None) -> Namespace:
    add = parser.add_argument_group("your own data, in place of the benchmark").add_argument
    add("--table", type=path, nargs="+", metavar="FILE", help="text, label and domain columns")
    add("--test", type=path, metavar="FILE", help="the test set (default: a tenth is held out)")
    add_table_flags(parser)
    args = parser.parse_intermixed_args(argv)
    for flag in ("sample", "folds") if args.table else ("test", *TABLE_FLAGS):
        if vars(args).get(flag):
            use = "not" if args.table else "only"
            parser.error(f"--{flag.replace('_', '-')} is {use} for --table")
    return args


def run_command(name: str, train: Callable[[Run[S]], Any], settings: S, args: Namespace) -> None:
    """`name` is amazon, fdu or msuda. Flags take the place of the values in `settings`."""
    if encoder := vars(args).get("encoder"):
        if name != "fdu" and not args.table:
            raise UserError("--encoder needs --table here: Amazon's reviews come without text")
        settings = cast(S, EncoderSettings.over(settings, encoder))
    if args.table:
        return _run_table(name, train, settings, args)
    domains = choose("--domains", args.domains, data.domains_of(name, args.sample))
    parts = choose("--folds", vars(args).get("folds"), range(data.FOLDS))
    if name == "msuda":
        parts = choose("--target, one of --domains,", args.target, domains)
    datasets, plan = data.load_benchmark(name, parts, domains, args.data, args.sample), start(args)
    run_script(name, train, datasets, _settings(name, settings, args, plan), plan, domains)


def _run_table(name: str, train: Callable[[Run[S]], Any], settings: S, args: Namespace) -> None:
    table = read_table(Sources(args.table, layout_from(args), args.test), notice)
    domains = named_domains("--domains", args.domains, table.all_domains) or table.all_domains
    if name == "amazon" and len(domains) > MOST_MLPS:
        raise UserError(
            f"{len(domains)} domains, and the limit is {MOST_MLPS}, as each gets a large MLP: "
            "choose some with --domains, or use train_fdu.py or train.py"
        )
    targets = [""]
    if name == "msuda":
        usual = [target for target in usual_targets(table) if target in domains]
        targets = named_domains("--target", args.target, domains) or usual or domains
    datasets = [dataset_of(table, domains, name == "fdu", args.seed, target) for target in targets]
    if isinstance(settings, EncoderSettings):
        datasets = [replace(dataset, least_rows=ENCODER_EPOCH_ROWS) for dataset in datasets]
    plan = start(args)

    def more(dataset: Any, run: Record) -> Record:
        for domain, scores in ({} if plan.dev_only else baseline_scores(dataset)).items():
            run["domains"][domain] |= scores
        return run | {"labels": dataset.labels}

    settings = _settings(name, settings, args, plan)
    runs = run_script(f"{name} table", train, datasets, settings, plan, domains, more)
    if plan.out and not ranks.rank():
        described = {"domains": domains, "columns": table.columns, "header": table.header}
        save_manifest(plan.out, runs, described)
        if all(run["model"] for run in runs):
            notice(f"Saved a model for predict.py in {plan.out}.")
        else:
            notice(f"Saved your own model in {plan.out}, for load_weights and not for predict.py.")


def _settings(name: str, script: S, args: Namespace, plan: Plan) -> S:
    """The script's settings under the flags. A folder with earlier defaults keeps them."""
    if isinstance(script, EncoderSettings):
        return overridden(script, vars(args) | {"epochs": args.epochs or script.epochs}, plan)
    stored = stored_settings(plan.out) or {}
    begun = stored.get("experiment") in (name, f"{name} table")
    if begun and script.ramp_steps and "ramp_steps" not in stored and "ramp_steps" not in args:
        notice(f"{plan.out} was begun with --ramp-steps 0, so this run has it too.")
        script = replace(script, ramp_steps=0)
    unaveraged = begun and "averaging" not in stored
    epochs = SAMPLE_EPOCHS if args.sample else script.epochs
    if name == "msuda" and (args.table or (unaveraged and stored.get("epochs") == LONG_ADAPTATION)):
        epochs = LONG_ADAPTATION
    settings = overridden(script, vars(args) | {"epochs": args.epochs or epochs}, plan)
    if settings.averaging and unaveraged:
        flags = f"--no-averaging --epochs {settings.epochs}"
        notice(f"{plan.out} was begun without averaging, so this run has {flags}.")
        return replace(settings, averaging=False)
    return settings


def named_domains(flag: str, given: Sequence[str] | None, domains: Sequence[str]) -> list[str]:
    """A table's domains may hold spaces and commas, so a whole name is tried first."""
    whole = {canonical(domain): domain for domain in domains}
    found = (whole.get(canonical(name)) or choose(flag, [name], domains) for name in given or ())
    chosen = {name for one in found for name in ([one] if isinstance(one, str) else one)}
    return [domain for domain in domains if domain in chosen]
