"""The flags that say how to read a table, shared by train.py and predict.py."""

from argparse import ArgumentParser, Namespace

from mdat.errors import UserError
from mdat.files.columns import USUAL_NAMES, Layout

TABLE_FLAGS = *USUAL_NAMES, "no_domain", "no_header", "encoding", "delimiter"


def add_table_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("reading the table (seldom needed)").add_argument
    for role in USUAL_NAMES:
        add(f"--{role}", metavar="COLUMN", help=f"the {role} column: a name, or a number from 1")
    add("--no-domain", action="store_true", help="use no column as the domain")
    add("--no-header", action="store_true", help="the first line is a row")
    add("--encoding", metavar="NAME", help="such as utf-8 or cp1252 (default: detected)")
    add("--delimiter", metavar="CHARACTER", help="such as ';' or tab (default: detected)")


def layout_from(args: Namespace) -> Layout:
    columns = {role: getattr(args, role) for role in USUAL_NAMES if getattr(args, role)}
    columns |= {"domain": ""} if args.no_domain else {}
    delimiter = "\t" if args.delimiter in ("tab", "\\t") else args.delimiter
    if delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n '):
        raise UserError(f"--delimiter {delimiter!r}: give one character, such as ';', or tab")
    return Layout(columns, args.no_header, args.encoding, delimiter)
