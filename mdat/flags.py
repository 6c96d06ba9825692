"""The command-line flags that the commands share, and the plain values that they become."""

import argparse
import math
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

from mdat import __version__, machine
from mdat.errors import UserError

SAMPLE_EPOCHS = 4


class Parser(argparse.ArgumentParser):
    """Reports a wrong flag as one line, like any other mistake."""

    def __init__(self, description: str | None) -> None:
        formatter = argparse.RawDescriptionHelpFormatter
        super().__init__(description=description, formatter_class=formatter, allow_abbrev=False)
        self.color = False  # Python 3.14's colours: a command prints no escape codes
        self.add_argument("--version", action="version", version=f"mdat {__version__}")

    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message} (see --help)")


@dataclass(frozen=True)
class Plan:
    """Which seeds to run, on what, and where the results go."""

    seeds: range = range(1)
    out: Path | None = None
    device: Any = "cpu"  # a torch.device, unless the command has no use for torch
    data: Path | None = None  # the benchmarks' folder; None downloads them
    sample: bool = False  # generated data in their place
    dev_only: bool = False

    def record(self, digest: str) -> dict[str, Any]:
        """The part of it that changes a result, with the data's hash."""
        return {"sample": self.sample, "dev_only": self.dev_only, "data_hash": digest[:16]}


def start(args: argparse.Namespace, uses_torch: bool = True) -> Plan:
    """The plan that the flags state. Also sets this process up for speed."""
    flags = vars(args)
    gpu, first = flags.get("gpu"), flags.get("seed", 0)
    device = machine.choose_device(gpu) if uses_torch or gpu is not None else "cpu"
    machine.tune_process()
    given = {name: flags[name] for name in ("out", "data", "sample", "dev_only") if name in flags}
    return Plan(range(first, first + flags.get("trials", 1)), device=device, **given)


def add_trial_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--seed", type=number(int, 0, 2**31), default=0, help="the first trial's (default: 0)")
    add("--trials", type=number(int, 1), default=1, help="seeds to run (default: 1)")


def add_gpu_flag(parser: argparse.ArgumentParser) -> None:
    text = "the CUDA device, or 0 for a Mac's GPU (default: the CPU)"
    parser.add_argument("--gpu", type=number(int, 0), metavar="N", help=text)


def add_data_flags(parser: argparse.ArgumentParser) -> None:
    text = "use small generated data; needs no network"
    parser.add_argument("--sample", action="store_true", help=text)
    add_data_folder_flag(parser)


def add_data_folder_flag(parser: argparse.ArgumentParser) -> None:
    text = "where amazon/, fdu-mtl/ and office31/ are (default: MDAT_DATA, or a download)"
    usual = os.environ.get("MDAT_DATA") or None
    parser.add_argument("--data", type=path, metavar="DIR", default=usual, help=text)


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
