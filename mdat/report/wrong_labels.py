"""The rows whose labels look wrong to models that never saw them."""

from pathlib import Path

import numpy as np

from mdat.errors import UserError, notice
from mdat.table.output import output_format, row_writer
from mdat.table.reading import Sources
from mdat.table.table import Table

COLUMNS = "file", "line", "text", "label", "suggestion", "confidence"


def rank_suspects(labels: np.ndarray, probabilities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The places where another class is likelier, worst first, and the label's probability there.

    If any wrong label is as easily given as any other, the least probable is the likeliest slip.
    """
    known = labels < probabilities.shape[1]  # a test file may have labels of its own
    own = probabilities[np.arange(len(labels)), labels * known] * known
    places = np.flatnonzero(probabilities.max(1) > own)
    places = places[np.argsort(own[places], kind="stable")]
    return places, own[places]


def check_suspects_file(path: Path | None, tables: Sources) -> None:
    """Fail before training, not after it."""
    if path is None:
        return
    if path.resolve() in [file.resolve() for file in (*tables.files, tables.test) if file]:
        raise UserError(f"--suspects {path} is an input; name another file")
    if path.is_dir():
        raise UserError(f"--suspects {path} is a folder; name a file")
    _format(path)


def write_suspects(path: Path, table: Table, rows: np.ndarray, probabilities: np.ndarray) -> None:
    assert table.examples
    examples, names, domains = table.examples, table.all_labels, table.all_domains
    places, own = rank_suspects(table.label_of[rows], probabilities)
    columns = [*COLUMNS, "domain"] if len(domains) > 1 else [*COLUMNS]
    with row_writer(path, _format(path), columns) as write:
        for place, chance in zip(places, own.tolist(), strict=True):
            row = rows[place]
            values = (
                *(examples.files[row] or None, examples.lines[row] or None, examples.texts[row]),
                *(names[table.label_of[row]], names[probabilities[place].argmax()]),
                *(round(1 - chance, 6), domains[table.domain_of[row]]),
            )
            write(dict(zip(columns, values, strict=False)))
    notice(f"Wrote {len(places)} suspects of {len(rows)} labelled rows to {path}, worst first.")


def _format(path: Path) -> str:
    try:
        return output_format(path, from_json=False)
    except UserError as error:
        raise UserError(str(error).replace("--out", "--suspects", 1)) from None
