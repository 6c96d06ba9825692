"""The flags that say which images to use, and where results go."""

from argparse import Namespace
from collections.abc import Sequence

from mdat.cli.flags import Parser, add_data_folder_flag, add_gpu_flag, add_trial_flags, choose, path
from mdat.office import home
from mdat.office.transfer import OFFICE_TASKS, Choice


class TransferParser(Parser):
    def __init__(self, description: str | None, encoder: str) -> None:
        super().__init__(description)
        add = self.add_argument
        add_data_folder_flag(self)
        add("--tasks", nargs="+", metavar="NAME", help="only these, such as A-W, or Ar-Cl")
        add("--encoder", metavar="NAME", default=encoder, help=f"hub name or folder ({encoder})")
        add("--out", type=path, metavar="DIR", help="keep the results here, and resume from them")
        add_gpu_flag(self)
        add_trial_flags(self)
        self.set_defaults(source=None, target=None)


def choice_from(args: Namespace, tasks: Sequence[str] = OFFICE_TASKS) -> Choice:
    folders = (args.source, args.target) if args.source else None
    return Choice(args.encoder, choose("--tasks", args.tasks, tasks), folders)


def wants_home(args: Namespace) -> bool:
    """Unless --dataset says, that is so where --data has Office-Home and no Office-31."""
    if args.sample or args.dataset:
        return args.sample or args.dataset == "office-home"
    return bool(home.find(args.data)) and not (args.data / "office31").exists()
