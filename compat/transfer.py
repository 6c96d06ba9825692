from argparse import Namespace
from collections.abc import Callable, Mapping

from mdat.commands.office import TransferParser as TransferParser
from mdat.commands.office import choice_from
from mdat.commands.plan import start
from mdat.office import transfer
from mdat.office.image_model import ImageModel
from mdat.office.transfer import OFFICE_TASKS as OFFICE_TASKS
from mdat.office.transfer import OWN_TASK as OWN_TASK
from mdat.office.transfer import Transfer as Transfer
from mdat.runs.results import Record


class Tasks(transfer.Tasks):
    def __init__(self, args: Namespace) -> None:
        super().__init__(choice_from(args), start(args))


def run_transfers(
    train: Callable[[Transfer, int], ImageModel],
    train_source_only: Callable[[Transfer, int], ImageModel],
    args: Namespace,
    settings: Record,
    slides: Mapping[str, float],
) -> None:
    choice, plan = choice_from(args), start(args)
    transfer.run_transfers(train, train_source_only, choice, plan, settings, slides)
