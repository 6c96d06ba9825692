"""The flags that say how to read a table, shared by train.py and predict.py."""

import os
import re
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from typing import Any

from mdat.errors import UserError
from mdat.files.columns import USUAL_NAMES, Layout
from mdat.flags import Parser

TABLE_FLAGS = (
    *USUAL_NAMES,
    *"no_domain no_header encoding delimiter no_quotes sheet unlabelled".split(),
)


class TableParser(Parser):
    """Takes `--text title body`. With argparse's own `nargs`, a file after it would be a column."""

    def parse_intermixed_args(
        self, args: Iterable[str] | None = None, namespace: Any = None
    ) -> Any:
        words: list[str] = []
        for word in sys.argv[1:] if args is None else args:
            is_path = re.search(r"[/\\]|\.\w+$", word) or os.path.exists(word)
            joined = words[-2:-1] == ["--text"] and not (is_path or word.startswith("-"))
            words += ["--text", word] if joined else [word]
        return super().parse_intermixed_args(words, namespace)


def add_table_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("reading the table (seldom needed)").add_argument
    several = "the text column: a name, or a number from 1; name several to join them"
    add("--text", action="append", metavar="COLUMN", help=several)
    for role in ("label", "domain"):
        add(f"--{role}", metavar="COLUMN", help=f"the {role} column: a name, or a number from 1")
    add("--unlabelled", metavar="VALUE", help="a label that means none, as in --unlabelled=-1")
    add("--sheet", metavar="NAME", help="of a workbook, or its number (default: the first)")
    add("--no-domain", action="store_true", help="use no column as the domain")
    add("--no-header", action="store_true", help="the first line is a row")
    add("--no-quotes", action="store_true", help="a quote is an ordinary character everywhere")
    add("--encoding", metavar="NAME", help="such as utf-8 or cp1252 (default: detected)")
    add("--delimiter", metavar="CHARACTER", help="such as ';' or tab (default: detected)")


def layout_from(args: Namespace) -> Layout:
    texts = [args.text] if isinstance(args.text, str) else dict.fromkeys(args.text or [])
    named = {f"text{n if n > 1 else ''}": name for n, name in enumerate(texts, 1)}
    named |= {"label": args.label, "domain": args.domain}
    columns = {role: name for role, name in named.items() if name}
    columns |= {"domain": ""} if args.no_domain else {}
    delimiter = "\t" if args.delimiter in ("tab", "\\t") else args.delimiter
    if delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n '):
        raise UserError(f"--delimiter {delimiter!r}: give one character, such as ';', or tab")
    given = vars(args).get  # a caller's own Namespace may have only the flags above
    return Layout(
        columns,
        args.no_header,
        args.encoding,
        delimiter,
        sheet=given("sheet"),
        unlabelled=given("unlabelled"),
        quotes=not given("no_quotes"),
    )
