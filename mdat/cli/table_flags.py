"""The flags that say how to read a table, shared by train.py and predict.py."""

import os
import re
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from typing import Any

from mdat.cli.flags import Parser
from mdat.errors import UserError
from mdat.table.columns import USUAL_NAMES, Layout, numbered

TABLE_FLAGS = (
    *USUAL_NAMES,
    *"no_domain no_header encoding delimiter no_quotes sheet unlabelled".split(),
    *"single_quotes label_from_name".split(),
)


class TableParser(Parser):
    """Takes `--text title body`, and several values of --unlabelled.

    With argparse's own `nargs`, a file after them would be one more value.
    """

    def parse_intermixed_args(
        self, args: Iterable[str] | None = None, namespace: Any = None
    ) -> Any:
        words: list[str] = []
        for word in sys.argv[1:] if args is None else args:
            is_path = re.search(r"[/\\]|\.\w+$", word) or os.path.exists(word)
            flag = words[-2] if len(words) > 1 else ""
            joined = flag in ("--text", "--unlabelled") and not (is_path or word.startswith("-"))
            words += [flag, word] if joined else [word]
        return super().parse_intermixed_args(words, namespace)


def add_table_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("reading the table (seldom needed)").add_argument
    several = "the text column: a name, or a number from 1; name several to join them"
    add("--text", action="append", metavar="COLUMN", help=several)
    for role in ("label", "domain"):
        add(f"--{role}", metavar="COLUMN", help=f"the {role} column: a name, or a number from 1")
    add("--label-from-name", action="store_true", help="a file's name is the label of its rows")
    none = "a label that means none, as in --unlabelled=-1; repeat it for several"
    add("--unlabelled", action="append", metavar="VALUE", help=none)
    add("--sheet", metavar="NAME", help="of a workbook, or its number (default: the first)")
    add("--no-domain", action="store_true", help="use no column as the domain")
    add("--no-header", action="store_true", help="the first line is a row")
    add("--no-quotes", action="store_true", help="a quote is an ordinary character everywhere")
    add("--single-quotes", action="store_true", help="fields are quoted with ' and not with \"")
    add("--encoding", metavar="NAME", help="such as utf-8 or cp1252 (default: detected)")
    add("--delimiter", metavar="CHARACTER", help="such as ';' or tab (default: detected)")


def layout_from(args: Namespace) -> Layout:
    texts = [args.text] if isinstance(args.text, str) else dict.fromkeys(args.text or [])
    named = numbered("text", texts) | {"label": args.label, "domain": args.domain}
    columns = {role: name for role, name in named.items() if name}
    columns |= {"domain": ""} if args.no_domain else {}
    delimiter = "\t" if args.delimiter in ("tab", "\\t") else args.delimiter
    if delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n '):
        raise UserError(f"--delimiter {delimiter!r}: give one character, such as ';', or tab")
    given = vars(args).get  # a caller's own Namespace may have only the flags above
    if given("label_from_name") and args.label:
        raise UserError("--label does not go with --label-from-name")
    return Layout(
        columns,
        args.no_header,
        args.encoding,
        delimiter,
        sheet=given("sheet"),
        unlabelled=given("unlabelled"),
        quotes=not given("no_quotes"),
        single_quotes=bool(given("single_quotes")),
        label_from_name=bool(given("label_from_name")),
    )
