"""Runs `predict.py --next`: writes the rows of a file that are most worth a label."""

import shlex
from pathlib import Path

from mdat.errors import UserError, notice
from mdat.linear.to_label import rows_to_label
from mdat.linear.update import usual_domain
from mdat.model.model import Model
from mdat.table.columns import Layout
from mdat.table.labelling import Request, open_for_model
from mdat.table.output import write_rows

PICKED, REASONS = "picked", ("at random", "for doubt")


def write_next(model: Model, folder: Path, request: Request, layout: Layout, count: int) -> None:
    """With all their columns, their domain, how each was picked, and room for the label."""
    with open_for_model(model, request, layout, new_domain=not usual_domain(model)) as table:
        rows = [*table]
    domains = [usual_domain(model) if row.domain is None else row.domain for row in rows]
    done = [row.label is not None for row in rows]
    chosen = rows_to_label(model, [row.text for row in rows], domains, count, done)
    if not len(chosen):
        raise UserError(f"{table.name}: no text is left that needs a label")

    label, domain = (table.roles.get(n) or model.columns.get(n) or n for n in ("label", "domain"))
    written = []
    for place, row in enumerate(chosen):
        named = {} if domains[row] is None else {domain: domains[row]}
        written.append(rows[row].cells | named | {PICKED: REASONS[place % 2], label: None})
    columns = [*dict.fromkeys([*table.columns, *(name for row in written for name in row)])]
    types = {name: kind for name, kind in table.types.items() if name not in (label, domain)}
    for note in write_rows(request.out, columns, written, types, table.is_json):
        notice(note)
    notice(f"Chose {len(chosen)} of {len(rows)} rows. Fill in {label!r} from the top; skip none.")
    if model.backend.kind != "linear":  # no other kind takes `--from`
        notice("Then add the labelled rows to your table, and train again on all of it.")
    elif request.out:
        command = shlex.join(["train.py", str(request.out), "--from", str(folder)])
        notice(f"Then, with some or all of them labelled: {command} --out NEW_FOLDER")
