"""The installed `mdat` command, which runs one of the scripts."""

import sys
from importlib import import_module

from mdat import start
from mdat.errors import UserError, one_line_errors

SCRIPTS = {
    "fdu": "train_fdu",
    "amazon": "train_amazon",
    "msuda": "msuda",
    "office": "train_office",
    "train": "train",
    "predict": "predict",
    "export": "commands.export",
}
USAGE = f"usage: mdat {'|'.join(SCRIPTS)} [flags]; `mdat fdu --help` lists the flags"


@one_line_errors()
def main() -> None:
    command, *argv = sys.argv[1:] or [""]
    if command in ("-h", "--help"):
        print(USAGE)
    elif command in SCRIPTS:
        sys.argv[0] = f"mdat {command}"  # the name that --help shows
        start.quit_on_interrupt(True)  # until the script's own main begins
        import_module(f"mdat.{SCRIPTS[command]}").main(argv)
    else:
        raise UserError(USAGE)
