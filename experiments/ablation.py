"""Table 5 of Wu (2024), on Amazon: MDAT with the l1 discrepancy in place of the margin's.

python -m experiments.ablation --out runs/evidence

Beside it stand MDAT with no discrepancy, and without each of our two departures from Algorithm 1:
the ramp, and lazy Adam.
"""

from collections.abc import Mapping, Sequence

from experiments.comparison import compare
from experiments.methods.catalogue import ALPHA_0, DENSE_ADAM, L1, MDAT, NO_RAMP
from experiments.paired import Runs
from experiments.study import Study, StudyParser
from mdat.errors import one_line_errors

METHODS = [MDAT, L1, ALPHA_0, NO_RAMP, DENSE_ADAM]


def table(methods: Mapping[str, Runs], cite: bool = True) -> list[list[str]]:
    return compare("amazon", methods, MDAT.name, cite)


@one_line_errors()
def main(argv: Sequence[str] | None = None) -> None:
    study = Study(StudyParser(__doc__).parse_args(argv))
    results = study.run(("amazon", method) for method in METHODS)
    study.print_tables({"amazon": table(results["amazon"], study.cites)})


if __name__ == "__main__":
    main()
