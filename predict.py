"""Labels new text with a model that train.py saved.

python predict.py model/ new.csv --out labelled.csv
echo "it runs fast" | python predict.py model/ --as-domain phones
"""

import sys
from argparse import Namespace
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from mdat.cli.flags import add_gpu_flag, number, path
from mdat.cli.table_flags import TableParser, add_table_flags, layout_from
from mdat.errors import notice, one_line_errors
from mdat.table.labelling import CHUNK as CHUNK
from mdat.table.labelling import CHUNK_CHARACTERS as CHUNK_CHARACTERS
from mdat.table.labelling import Labeller, Predictor, Request, accuracy, label_file
from mdat.table.labelling import chunks as chunks
from mdat.table.labelling import keep_apart as keep_apart
from mdat.table.opened import TableFile

if TYPE_CHECKING:
    from mdat.model.model import Model


def parse(argv: Sequence[str] | None) -> Namespace:
    parser = TableParser(__doc__)
    add = parser.add_argument
    add("model", type=path, help="the folder that train.py wrote")
    add("file", type=path, nargs="?", help="a table (default: a text a line, on standard input)")
    formats = ".csv, .tsv, .jsonl, .xlsx or .parquet (default: standard output)"
    add("--out", type=path, metavar="FILE", help=formats)
    add("--as-domain", metavar="NAME", help="the domain of every row")
    add("--probabilities", action="store_true", help="add a column for each class")
    add("--top", type=number(int, 1), default=0, metavar="K", help="add the K likeliest classes")
    below = "leave the prediction empty below this confidence"
    add("--min-confidence", type=number(float, 0, 1), default=0.0, metavar="P", help=below)
    add("--explain", action="store_true", help="add the phrases that decided each answer")
    add("--report", type=path, metavar="FILE", help="write an HTML report on the labelled rows")
    worth = "write the N rows most worth a label, and no predictions"
    add("--next", type=number(int, 1), metavar="N", help=worth)
    add_table_flags(parser)
    add_gpu_flag(parser)
    args = parser.parse_intermixed_args(argv)
    for flag in ("probabilities", "top", "min_confidence", "explain", "report"):
        if args.next and getattr(args, flag):
            parser.error(f"--{flag.replace('_', '-')} does not go with --next")
    return args


def load(args: Namespace) -> "Model":
    """The model, with no torch unless it needs it or a GPU is asked for."""
    from mdat.saved_model import load_model

    if args.gpu is None:
        model = load_model(args.model)
        if "torch" not in sys.modules:
            return model
    from mdat import machine

    machine.tune_process()
    return model if args.gpu is None else load_model(args.model, machine.choose_device(args.gpu))


def label_table(model: Predictor, table: TableFile, args: Namespace) -> Counter[str]:
    """Write an open table's rows with their predictions, and count them by what became of them."""
    request = Request(args.file, args.out, args.as_domain, args.probabilities)
    return Labeller(model, request).label(table)


@one_line_errors()
def main(argv: Sequence[str] | None = None) -> None:
    args = parse(argv)
    file = None if str(args.file) == "-" else args.file
    request = Request(
        file, args.out, args.as_domain, args.probabilities, args.min_confidence, args.top
    )
    layout, model = layout_from(args), load(args)
    if args.next:
        from mdat.cli.next_rows import write_next

        return write_next(model, args.model, request, layout, args.next)
    if args.explain:
        from mdat.linear.backend import linear_backend
        from mdat.linear.explain import explain

        linear_backend(model, "explain")
        request = replace(request, explain=partial(explain, model))
    if args.report:
        from mdat.report.labelled import Scorer

        trained = model.known_domains
        scorer = Scorer(args.report, file, args.out, model.labels, trained, args.min_confidence)
        request = replace(request, answered=scorer.add)
    if file is None and sys.stdin.isatty():
        end = "Ctrl-Z and Enter" if sys.platform == "win32" else "Ctrl-D"
        notice(f"Type a text a line, and end with {end}.")
    counts = label_file(model, request, layout)
    if counts["labelled"]:
        print(accuracy(counts), file=sys.stdout if args.out else sys.stderr)  # never among the rows
    if args.report:
        scorer.write()


if __name__ == "__main__":
    main()
