"""The command-line flags that the training scripts share."""

import argparse
import math
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NoReturn

from mdat.errors import UserError
from mdat.paper import generated

SAMPLE_EPOCHS = 4


class Parser(argparse.ArgumentParser):
    """Reports a wrong flag as one line, like any other mistake."""

    def __init__(self, description: str | None) -> None:
        formatter = argparse.RawDescriptionHelpFormatter
        super().__init__(description=description, formatter_class=formatter, allow_abbrev=False)
        self.color = False  # Python 3.14's colours: a command prints no escape codes

    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message} (see --help)")


class TrainingParser(Parser):
    """The flags of all three of the paper's scripts, given a script's defaults."""

    def __init__(
        self,
        description: str | None,
        domains: Sequence[str],
        epochs: int,
        alpha: float,
        beta: float,
    ) -> None:
        super().__init__(description)
        self.domains, self.epochs = domains, epochs
        add = self.add_argument
        add_data_flags(self)
        add("--domains", nargs="+", metavar="NAME", help=f"use only these of: {' '.join(domains)}")
        add("--out", type=path, metavar="DIR", help="keep results, weights and checkpoints here")
        add_gpu_flag(self)
        add_trial_flags(self)
        add("--epochs", type=number(int, 1), help=f"default: {epochs}; {SAMPLE_EPOCHS} on --sample")
        add_loss_flags(self, alpha, beta)
        own: dict = {"default": argparse.SUPPRESS, "help": "default: the script's constant"}
        add("--lr", dest="learning_rate", type=number(float, 1e-12), **own)
        add("--batch-size", type=number(int, 1), **own)
        text = "the steps over which alpha rises (default: 10000), or 0 for the whole training"
        add("--ramp-steps", type=number(int, 0), default=argparse.SUPPRESS, metavar="N", help=text)
        add("--no-ramp", dest="ramp", action="store_false", help="full alpha from the first step")
        text = "keep an epoch's last weights, not the running average of the weights"
        off: dict = {"action": "store_false", "default": argparse.SUPPRESS}
        add("--no-averaging", dest="averaging", help=text, **off)
        add("--dev-only", action="store_true", help="compute no test score; for tuning")
        add(
            "--discrepancy",
            choices=["paper", "centroid"],
            default="paper",
            help="eq. 24 as printed (default), or each domain against the centroid, as in eq. 20",
        )

    def add_dense_adam(self) -> None:
        text = "update every input row of the MLP at each step, as a GPU does"
        self.add_argument("--dense-adam", action="store_true", help=text)

    def parse(self, argv: Sequence[str] | None) -> argparse.Namespace:
        """The flags, with the defaults that depend on `--sample` filled in."""
        args = self.parse_args(argv)
        domains = generated.DOMAINS if args.sample else self.domains
        args.domains = choose("--domains", args.domains, domains)
        args.epochs = args.epochs or (SAMPLE_EPOCHS if args.sample else self.epochs)
        return args


def add_trial_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--seed", type=number(int, 0, 2**31), default=0, help="the first trial's (default: 0)")
    add("--trials", type=number(int, 1), default=1, help="seeds to run (default: 1)")


def add_loss_flags(parser: argparse.ArgumentParser, alpha: float, beta: float) -> None:
    add = parser.add_argument
    add("--alpha", type=number(float, 0), default=alpha, help=f"J_D's weight ({alpha})")
    add("--beta", type=number(float, 0), default=beta, help=f"exp of the margin ({beta})")


def add_gpu_flag(parser: argparse.ArgumentParser) -> None:
    text = "the CUDA device, or 0 for a Mac's GPU (default: the CPU)"
    parser.add_argument("--gpu", type=number(int, 0), metavar="N", help=text)


def add_data_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--sample", action="store_true", help="use a small generated corpus; needs no network"
    )
    add_data_folder_flag(parser)


def add_data_folder_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--data",
        type=path,
        metavar="DIR",
        default=os.environ.get("MDAT_DATA") or None,
        help="where amazon/, fdu-mtl/ and office31/ are (default: MDAT_DATA, or a download)",
    )


def passed_on(args: argparse.Namespace) -> list[str]:
    """The flags that say which data and device to use, for another script."""
    named = (
        f"--{name}={value}" for name in ("data", "gpu") if (value := vars(args)[name]) is not None
    )
    return ["--sample", *named] if args.sample else [*named]


def choose(flag: str, given: Sequence[str] | None, options: Sequence[Any]) -> list:
    """The options that were asked for, in their own order; all of them by default.

    Names are separated by spaces or commas, in any letter case, and may be cut short.
    """
    chosen = set()
    for name in " ".join(given or []).replace(",", " ").split():
        matches = [option for option in options if str(option).lower().startswith(name.lower())]
        matches = [option for option in matches if len(str(option)) == len(name)] or matches
        if len(matches) != 1:
            raise UserError(f"{flag} {name}: choose from {', '.join(map(str, options))}")
        chosen.add(matches[0])
    if given and not chosen:
        raise UserError(f"{flag} is empty: choose from {', '.join(map(str, options))}")
    return [option for option in options if option in chosen or not given]


def number(kind: type, least: float, most: float = math.inf) -> Callable[[str], float]:
    """An argparse type: a finite int or float within these bounds."""

    def convert(text: str) -> float:
        value = kind(text)
        if not least <= value <= most or value == math.inf:
            bounds = f"{least} or more" if most == math.inf else f"from {least} to {most}"
            raise argparse.ArgumentTypeError(f"expected a finite number, {bounds}, not {text}")
        return value

    convert.__name__ = kind.__name__  # argparse names the type in its own messages
    return convert


def path(text: str) -> Path:
    return Path(text).expanduser()
