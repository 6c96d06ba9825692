"""Runs `predict.py --next`: writes the rows of a file that are most worth a label."""

import shlex
from pathlib import Path

from mdat.errors import UserError, notice
from mdat.linear.to_label import rows_to_label
from mdat.model.model import Model
from mdat.table.columns import Layout
from mdat.table.labelling import Request, domain_of, open_for_model
from mdat.table.output import output_format, row_writer


def write_next(model: Model, folder: Path, request: Request, layout: Layout, count: int) -> None:
    """With all their columns, and an empty one for the label."""
    if request.out and request.out.exists():
        raise UserError(f"--out {request.out} exists, and may hold labels; name another file")
    with open_for_model(model, request, layout) as table:
        kind, rows = output_format(request.out, table.is_json), [*table]
        domains = [domain_of(row, model, request, table) for row in rows]
    done = [row.label is not None for row in rows]
    chosen = rows_to_label(model, [row.text for row in rows], domains, count, done)
    if not len(chosen):
        raise UserError(f"{table.name}: no text is left that needs a label")

    label = table.roles.get("label") or model.columns.get("label", "label")
    columns = [*dict.fromkeys([*table.columns, *(n for r in chosen for n in rows[r].cells), label])]
    types = {name: kind for name, kind in table.types.items() if name != label}
    with row_writer(request.out, kind, columns, types) as write:
        for number in chosen:
            write(rows[number].cells | {label: None})
    notice(f"Chose {len(chosen)} of {len(rows)} rows, the most useful first. Fill in {label!r}.")
    if model.backend.kind != "linear":  # no other kind takes `--from`
        notice("Then add the labelled rows to your table, and train again on all of it.")
    elif request.out:
        command = ["train.py", str(request.out), "--from", str(folder)]
        if domains[0] is not None and (request.as_domain or "domain" not in table.roles):
            command += ["--as-domain", str(domains[0])]
        notice(f"Then, with some or all of them labelled: {shlex.join(command)} --out NEW_FOLDER")
