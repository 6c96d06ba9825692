"""The installed `mdat` command, which runs one of the scripts."""

import sys
from importlib import import_module

from mdat import __version__
from mdat.errors import UserError, one_line_errors

SCRIPTS = {
    "fdu": "train_fdu",
    "amazon": "train_amazon",
    "msuda": "msuda",
    "office": "train_office",
    "train": "train",
    "predict": "predict",
    "export": "cli.export",
}
USAGE = f"usage: mdat {'|'.join(SCRIPTS)} [flags]; `mdat fdu --help` lists the flags"


@one_line_errors()
def main() -> None:
    command, *argv = sys.argv[1:] or [""]
    if command in ("-h", "--help"):
        print(USAGE)
    elif command == "--version":
        print(f"mdat {__version__}")
    elif command in SCRIPTS:
        sys.argv[0] = f"mdat {command}"  # the name that --help shows
        import_module(f"mdat.{SCRIPTS[command]}").main(argv)
    else:
        raise UserError(USAGE)
