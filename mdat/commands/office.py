"""The flags that say which images to use, and where results go."""

from argparse import Namespace

from mdat.flags import Parser, add_data_folder_flag, add_gpu_flag, add_trial_flags, choose, path
from mdat.office.transfer import OFFICE_TASKS, Choice


class TransferParser(Parser):
    def __init__(self, description: str | None, encoder: str) -> None:
        super().__init__(description)
        add = self.add_argument
        add_data_folder_flag(self)
        add("--tasks", nargs="+", metavar="NAME", help=f"only these of: {' '.join(OFFICE_TASKS)}")
        add("--encoder", metavar="NAME", default=encoder, help=f"hub name or folder ({encoder})")
        add("--out", type=path, metavar="DIR", help="keep the results here, and resume from them")
        add_gpu_flag(self)
        add_trial_flags(self)
        self.set_defaults(source=None, target=None)


def choice_from(args: Namespace) -> Choice:
    folders = (args.source, args.target) if args.source else None
    return Choice(args.encoder, choose("--tasks", args.tasks, OFFICE_TASKS), folders)
