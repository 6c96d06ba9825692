"""Labels new text with a model that train.py saved.

python predict.py model/ new.csv --out labelled.csv
echo "it runs fast" | python predict.py model/ --as-domain phones
"""

import sys
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from mdat.cli.table_flags import TableParser, add_table_flags, layout_from
from mdat.errors import notice, one_line_errors, show
from mdat.flags import add_gpu_flag, number, path
from mdat.linear.drift import drift
from mdat.model.model import Model
from mdat.saved_model import load_model
from mdat.table.labelling import Labeller, Request
from mdat.table.output import check_output


def parse(argv: Sequence[str] | None) -> Namespace:
    parser = TableParser(__doc__)
    add = parser.add_argument
    add("model", type=path, help="the folder that train.py wrote")
    add("file", type=path, nargs="?", help="a table (default: standard input)")
    formats = ".csv, .tsv, .jsonl, .xlsx or .parquet (default: standard output)"
    add("--out", type=path, metavar="FILE", help=formats)
    add("--overwrite", action="store_true", help="replace an --out that holds no predictions")
    add("--as-domain", metavar="NAME", help="the domain of every row")
    add("--probabilities", action="store_true", help="add a column for each class")
    add("--top", type=number(int, 1), default=0, metavar="K", help="add the K likeliest classes")
    below = "leave the prediction empty below this confidence"
    add("--min-confidence", type=number(float, 0, 1), default=0.0, metavar="P", help=below)
    add("--explain", action="store_true", help="add the phrases that decided each answer")
    add("--report", type=path, metavar="FILE", help="write an HTML report on the rows")
    worth = "write the N rows most worth a label, and no predictions"
    add("--next", type=number(int, 1), metavar="N", help=worth)
    add_table_flags(parser)
    add_gpu_flag(parser)
    args = parser.parse_intermixed_args(argv)
    for flag in ("probabilities", "top", "min_confidence", "explain", "report"):
        if args.next and getattr(args, flag):
            parser.error(f"--{flag.replace('_', '-')} does not go with --next")
    return args


def load(args: Namespace) -> Model:
    """The model, with no torch unless it needs it or a GPU is asked for."""
    if args.gpu is None:
        model = load_model(args.model)
        if "torch" not in sys.modules:
            return model
    from mdat import machine

    machine.tune_process()
    return model if args.gpu is None else load_model(args.model, machine.choose_device(args.gpu))


@one_line_errors()
def main(argv: Sequence[str] | None = None) -> None:
    args = parse(argv)
    file, out = None if str(args.file) == "-" else args.file, args.out
    request = Request(file, out, args.as_domain, args.probabilities, args.min_confidence, args.top)
    if out:
        ours = () if args.next else ("prediction", "confidence")
        check_output(out, "--out", [file], ours, args.overwrite)
    layout, model = layout_from(args), load(args)
    if args.next:
        from mdat.cli.next_rows import write_next

        return write_next(model, args.model, request, layout, args.next)
    if args.explain:
        from mdat.linear.backend import linear_backend
        from mdat.linear.explain import explain_answer

        linear_backend(model, "explain")
        request = replace(request, explain=partial(explain_answer, model))
    if args.report:
        from mdat.report.batch import Batch
        from mdat.report.page import check_report_file

        check_report_file(args.report, [file, out])
        batch = Batch(model, file.name if file else "standard input", args.min_confidence)
        request = replace(request, answered=batch.add)
    if file is None and sys.stdin.isatty():
        end = "Ctrl-Z and Enter" if sys.platform == "win32" else "Ctrl-D"
        notice(f"Type a text a line, and end with {end}.")

    labeller = Labeller(model, request, layout)
    notes = labeller.write()
    texts, domains = zip(*labeller.sample, strict=True) if labeller.sample else ((), ())
    unlike = [each.describe() for each in drift(model, texts, domains) if each.unlike]
    notice("\n".join([*notes, *labeller.cautions, *unlike]))
    if score := labeller.score():
        (show if out else notice)(score)  # never among the rows
    if args.report:
        batch.page([*labeller.cautions, *(note.strip() for note in notes[1:])]).save(args.report)
        notice(f"Wrote the report to {args.report}.")


if __name__ == "__main__":
    main()
