"""The paper's three scripts on a table of short texts, as a user runs them.

python -m experiments.own_table --out runs/own-table

The table is cut from FDU-MTL, and has three uneven classes. A review's last words are `positive`
or `negative`, as the review is; words from the middle of an unlabelled review are `middle`.
"""

import csv
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from experiments.study import SCRIPTS
from mdat.cli import flags
from mdat.errors import one_line_errors
from mdat.paper.download import locate
from mdat.paper.formats import read_labelled_text, read_text
from mdat.paper.results import Record

DOMAINS = {
    "media": ("books", "dvd"),
    "devices": ("electronics", "camera_photo"),
    "home": ("kitchen_housewares", "baby"),
    "play": ("toys_games", "sports_outdoors"),
}
WORDS = 22
REVIEWS = 1400  # of each FDU-MTL domain; half the negative ones are dropped
MIDDLES = 220
RUNS = {name: [name] for name in SCRIPTS} | {"msuda-alpha-0": ["msuda", "--alpha", "0"]}


def rows(data: Path | None) -> Iterator[tuple[str, str, str]]:
    for domain, parts in DOMAINS.items():
        for part in parts:
            files = f"{part}.task.train", f"{part}.task.unlabel"
            labelled, unlabelled = (locate("fdu-mtl", files, data) / file for file in files)
            reviews = [*zip(*read_labelled_text(labelled), strict=True)][:REVIEWS]
            for number, (text, label) in enumerate(reviews):
                if label or number % 2:
                    yield " ".join(text.split()[-WORDS:]), ("negative", "positive")[label], domain
            texts = map(str.split, read_text(unlabelled))
            for words in [words for words in texts if len(words) > 5 * WORDS][:MIDDLES]:
                yield " ".join(words[2 * WORDS : 3 * WORDS]), "middle", domain


def table(results: Mapping[str, Record]) -> list[list[str]]:
    """`results` has the results.json of each of `RUNS`."""
    keys = "average", "linear_average", "commonest_average"
    lines = [["script", "the paper's model", "linear", "commonest class", "runs"]]
    for name, own in results.items():
        scores = (f"{own[key]:.2f}" for key in keys)
        script, *given = RUNS[name]
        command = " ".join([f"{SCRIPTS[script].__name__}.py", *given])
        lines.append([f"`{command}`", *scores, str(len(own["runs"]))])
    return lines


@one_line_errors()
def main(argv: Sequence[str] | None = None) -> None:
    parser = flags.Parser(__doc__)
    flags.add_data_folder_flag(parser)
    text = "keep every run here, and resume from it"
    parser.add_argument("--out", type=flags.path, metavar="DIR", help=text)
    args = parser.parse_args(argv)
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "table.csv")
        with path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([("text", "label", "domain"), *rows(args.data)])
        for name, (script, *given) in RUNS.items():
            out = ["--out", f"{args.out}/{name}"] if args.out else []
            SCRIPTS[script].main(["--table", str(path), "--ramp-steps", "0", *given, *out])


if __name__ == "__main__":
    main()
