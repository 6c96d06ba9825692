"""What the studies of the default model share: flags, and a folder of results that resumes."""

import json
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import redirect_stdout
from functools import cache
from pathlib import Path

from experiments.public_tables import load
from mdat.errors import UserError, notice
from mdat.flags import Parser, add_data_flags, add_trial_flags, choose, path, start
from mdat.paper.folder import Folder, Record, unfinished

RESULTS = Path(__file__).parents[1] / "results"
Lines = list[list[str]]  # a table's cells, under a line of headings


def committed(name: str) -> Record:
    return json.loads((RESULTS / name / "results.json").read_bytes())


class Study(Parser):
    """Add a study's own flags, then `parse` and `run`. `table(name)` gives a public table."""

    def __init__(self, description: str | None, **choices: Sequence[str]) -> None:
        """Each keyword, such as `tables`, is a flag that picks some of these names."""
        super().__init__(description)
        self.choices = choices
        self.table = cache(lambda name: load(name, self.data))
        add_data_flags(self)
        add_trial_flags(self)
        self.add_argument("--out", type=path, metavar="DIR", help="keep results.json here; resumes")
        for flag, names in choices.items():
            self.add_argument(f"--{flag}", nargs="+", metavar="NAME", help=f"of: {' '.join(names)}")

    def parse(self, argv: Sequence[str] | None) -> "Study":
        self.args = args = self.parse_args(argv)
        if not (args.data or args.sample):
            self.error("give --data the folder that docs/default-model.md describes")
        for flag, names in self.choices.items():
            setattr(args, flag, choose(f"--{flag}", getattr(args, flag), names))
        self.data = None if args.sample else args.data
        return self

    def run(
        self, settings: Record, cases: Mapping[str, Record], measure: Callable[..., Record]
    ) -> list[Record]:
        """Every run in the folder: a case, with what `measure(**case, seed=seed)` found."""
        plan = start(self.args)
        folder = Folder(plan.out, settings | {"sample": self.args.sample})
        for trial in unfinished(folder.trials(cases, plan.seeds)):
            notice(trial.name)
            try:
                with redirect_stdout(sys.stderr):
                    trial.finish(trial.case | measure(**trial.case, seed=trial.seed))
            except ModuleNotFoundError as error:
                cure = "run `pip install -r experiments/requirements.txt`"
                raise UserError(f"{error}: {cure}") from None
        if self.args.sample:
            print("On generated sample data")
        return folder.runs
