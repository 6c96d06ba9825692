"""Copies a model with its encoder as an ONNX graph, which answers without torch.

python -m mdat.cli.export model/ --out light/
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from mdat.cli.out_folder import out_folder
from mdat.encoder.encode import Encoder
from mdat.encoder.export import export
from mdat.errors import UserError, notice, one_line_errors
from mdat.flags import Parser, path
from mdat.model.model import Model
from mdat.saved_model import load_model


def exported(model: Model, int8: bool = False) -> Model:
    backend: Any = model.backend
    if backend.kind not in ("linear", "tuned"):
        raise UserError("this model is a network, and only the default model is exported")
    if not backend.encoder:
        raise UserError("this model has no encoder, so it answers without torch as it is")
    if not isinstance(backend.encoder, Encoder):
        raise UserError("this model is exported already: name the one that it came from")
    notice("Exporting the encoder...")
    return replace(model, backend=replace(backend, encoder=export(backend.encoder, int8)))


@one_line_errors()
def main(argv: Sequence[str] | None = None) -> None:
    parser = Parser(__doc__)
    add = parser.add_argument
    add("model", type=path, help="a folder that train.py wrote with --encoder")
    add("--out", type=path, required=True, metavar="DIR", help="the folder of the copy")
    add("--int8", action="store_true", help="smaller and faster, but a few answers change")
    add("--overwrite", action="store_true", help="replace the model in --out")
    args = parser.parse_args(argv)
    if args.out.resolve() == args.model.resolve():
        raise UserError("--out is the model itself, and an export cannot be undone: name another")
    with out_folder(args.out, args.overwrite):
        exported(load_model(args.model), args.int8).save(args.out)
    notice(f"Saved the model in {args.out}.")


if __name__ == "__main__":
    main()
