"""Labels new text with a model that train.py saved.

python predict.py model/ new.csv --out labelled.csv
echo "it runs fast" | python predict.py model/ --as-domain phones
"""

import sys
from argparse import Namespace
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from tqdm import tqdm

from mdat import machine
from mdat.commands.table_flags import add_table_flags, layout_from
from mdat.errors import UserError, notice, one_line_errors
from mdat.files.output import output_format, row_writer
from mdat.files.tables import Row, Table, open_table
from mdat.flags import Parser, add_gpu_flag, path
from mdat.names import canonical
from mdat.recipe.saved_model import CHUNK, Model, load_model

CHUNK_CHARACTERS = 1_000_000


def chunks(rows: Iterable[Row]) -> Iterator[list[Row]]:
    """A few rows at a time, so that memory does not grow with the input."""
    chunk, size = [], 0
    for row in rows:
        chunk.append(row)
        size += len(row.text)
        if len(chunk) == CHUNK or size > CHUNK_CHARACTERS:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


def label_table(model: Model, table: Table, args: Namespace) -> Counter[str]:
    """Write every row with its prediction. Returns counts of the rows, by what became of them."""
    added = ["prediction", "confidence"]
    added += [f"probability_{label}" for label in model.labels] if args.probabilities else []
    kind = output_format(args.out, table.is_json)
    # A file with no domain column is a domain named after the file, as in training.
    several = len(model.domains) + len(model.unlabelled_domains) > 1
    default = args.file.stem if several and args.file and "domain" not in table.roles else None
    known, counts = set(map(canonical, model.labels)), Counter[str]()

    columns = [*keep_apart(dict.fromkeys(table.columns), added), *added]
    with row_writer(args.out, kind, columns) as write:
        for chunk in chunks(tqdm(table, unit="row", leave=False, delay=1, disable=None)):
            domains = [args.as_domain or (default if r.domain is None else r.domain) for r in chunk]
            labels, probabilities = model.predict([row.text for row in chunk], domains)
            for row, label, shares in zip(chunk, labels, probabilities.tolist(), strict=True):
                if kind != "jsonl" and (late := row.cells.keys() - table.columns):
                    raise UserError(
                        f"{table.name}, line {row.line}: {late.pop()!r} first appears after the "
                        "header was written; end --out in .jsonl"
                    )
                values = [label, *(round(share, 6) for share in (max(shares), *shares))]
                write(keep_apart(row.cells, added) | dict(zip(added, values, strict=False)))
                counts.update(rows=1, empty=not row.text)
                if row.label is not None:
                    truth = canonical(row.label)
                    right = truth == canonical(label)
                    counts.update(labelled=1, right=right, unknown=truth not in known)
    return counts


def keep_apart(cells: dict[str, Any], added: Sequence[str]) -> dict[str, Any]:
    """An input column that is named like one of ours is kept, as `input_prediction`."""
    kept = {}
    for name, value in cells.items():
        free = name
        while free in added or (free != name and free in cells):
            free = f"input_{free}"
        kept[free] = value
    return kept


@one_line_errors()
def main(argv: Sequence[str] | None = None) -> None:
    parser = Parser(__doc__)
    add = parser.add_argument
    add("model", type=path, help="the folder that train.py wrote")
    add("file", type=path, nargs="?", help="a table (default: a text a line, on standard input)")
    add("--out", type=path, metavar="FILE", help=".csv, .tsv or .jsonl (default: standard output)")
    add("--as-domain", metavar="NAME", help="the domain of every row")
    add("--probabilities", action="store_true", help="add a column for each class")
    add_table_flags(parser)
    add_gpu_flag(parser)
    args = parser.parse_intermixed_args(argv)
    if str(args.file) == "-":
        args.file = None
    if args.file and args.out and args.file.resolve() == args.out.resolve():
        raise UserError(f"--out {args.out} is the input; name another file")
    machine.tune_process()
    model = load_model(args.model, machine.choose_device(args.gpu))
    if args.file is None and sys.stdin.isatty():
        notice("Type a text a line, and end with Ctrl-D.")

    layout = replace(layout_from(args), trained=model.columns, trained_header=model.header)
    with open_table(args.file, layout, plain=args.file is None and not args.text) as table:
        for role in filter(layout.columns.get, layout.columns):
            table.require(role)
        if args.file is None and len(model.domains) > 1 and not (args.as_domain or args.text):
            notice("With no --as-domain, the shared features are used alone.")
        counts = label_table(model, table, args)

    notice(f"Labelled {table.describe(counts['rows'])}")
    if not (model.header or args.no_header or table.header_line or table.is_json or not args.file):
        notice("  read with no header, as in training; if it has one, give --text a column's name")
    if counts["empty"]:
        notice(f"  {counts['empty']} with no text, for which the label is a guess")
    for reason, count in table.skipped.items():
        notice(f"  {count} skipped: {reason}")
    if counts["labelled"]:
        unknown = f" ({counts['unknown']} with a label that training never saw)"
        print(
            f"accuracy {100 * counts['right'] / counts['labelled']:.2f}% on {counts['labelled']} "
            f"labelled rows{unknown * bool(counts['unknown'])}",
            file=sys.stdout if args.out else sys.stderr,  # never among the rows
        )


if __name__ == "__main__":
    main()
