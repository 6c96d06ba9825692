"""The flags that say how to read a table, shared by train.py and predict.py."""

import os
import re
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from typing import Any

from mdat.errors import UserError
from mdat.flags import Parser
from mdat.table.columns import NO_DELIMITER, Layout, numbered

TABLE_FLAGS = "text label domain verdict label_from_name unlabelled multi_label as_is sheet".split()
TABLE_FLAGS += (
    "no_domain no_header no_quotes single_quotes encoding delimiter empty_is_none".split()
)
LISTING = "--text", "--label", "--unlabelled", "--as-is"


class TableParser(Parser):
    """Takes `--text title body`, and the like.

    With argparse's own `nargs`, a file after them would be one more value.
    """

    def parse_intermixed_args(
        self, args: Iterable[str] | None = None, namespace: Any = None
    ) -> Any:
        words: list[str] = []
        for word in sys.argv[1:] if args is None else args:
            is_path = re.search(r"[/\\]|\.\w+$", word) or os.path.exists(word)
            flag = words[-2] if len(words) > 1 else ""
            joined = flag in LISTING and not (is_path or word.startswith("-"))
            if words[-1:] == ["--multi-label"] and is_path and len(word) > 1:
                words.append("")
            words += [flag, word] if joined else [word]
        return super().parse_intermixed_args(words, namespace)


def add_table_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("reading the table (seldom needed)").add_argument
    several = "the text column: a name, or a number from 1; name several to join them"
    add("--text", action="append", metavar="COLUMN", help=several)
    several = "the label column; or several, each a label's column of 0 and 1"
    add("--label", action="append", metavar="COLUMN", help=several)
    add("--domain", metavar="COLUMN", help="the domain column")
    add("--verdict", metavar="COLUMN", help="a column that accepts or rejects each row's label")
    several = "a row may have several labels: in a cell with this between them, or a row for each"
    add("--multi-label", nargs="?", const="", metavar="SEPARATOR", help=several)
    add("--empty-is-none", action="store_true", help="with several, an empty label means []")
    literal = "take these as they are written, where a check would mend them or stop"
    add("--as-is", action="append", choices=["labels", "domains", "quotes"], help=literal)
    add("--label-from-name", action="store_true", help="a file's name is the label of its rows")
    none = "a label that means none, as in --unlabelled=-1; repeat it for several"
    add("--unlabelled", action="append", metavar="VALUE", help=none)
    add("--sheet", metavar="NAME", help="of a workbook, or its number; or a key of a JSON file")
    add("--no-domain", action="store_true", help="use no column as the domain")
    add("--no-header", action="store_true", help="the first line is a row")
    add("--no-quotes", action="store_true", help="a quote is an ordinary character everywhere")
    add("--single-quotes", action="store_true", help="fields are quoted with ' and not with \"")
    add("--encoding", metavar="NAME", help="such as utf-8 or cp1252 (default: detected)")
    add("--delimiter", metavar="CHARACTER", help="such as ';', tab or none (default: detected)")


def layout_from(args: Namespace) -> Layout:
    columns = numbered("text", dict.fromkeys(args.text or ()))
    columns |= numbered("label", dict.fromkeys(args.label or ()))
    columns |= {role: name for role in ("domain", "verdict") if (name := getattr(args, role))}
    columns |= {"domain": ""} if args.no_domain else {}
    named = {"tab": "\t", "\\t": "\t", "none": NO_DELIMITER, "space": " "}
    delimiter = named.get(args.delimiter, args.delimiter)
    if delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n '):
        raise UserError(f"--delimiter {delimiter!r}: give one character, such as ';', or tab")
    if args.label_from_name and args.label:
        raise UserError("--label does not go with --label-from-name")
    return Layout(
        columns,
        args.no_header,
        args.encoding,
        delimiter,
        sheet=args.sheet,
        unlabelled=args.unlabelled,
        quote="" if args.no_quotes else "'" if args.single_quotes else '"',
        label_from_name=args.label_from_name,
        multi_label=named.get(args.multi_label, args.multi_label),
        empty_is_none=args.empty_is_none,
        as_is=args.as_is or (),
    )
