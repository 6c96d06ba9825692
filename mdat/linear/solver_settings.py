"""The settings of the solvers, which are parts of a `Recipe` (mdat/linear/settings.py)."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Machine:
    """A support vector machine's settings."""

    cost: float  # scikit-learn's C
    # Each feature is scaled by how well it tells the class from the others (its log-count ratio,
    # as in NBSVM), to this power. So 0 is a plain machine.
    telling: float
    rivals: int = 40  # the fewest rows of other classes that a class is trained against


@dataclass(frozen=True)
class Fitting:
    """Of the features and the experts."""

    vocabulary_characters: int = 20_000_000  # a larger table's n-grams are chosen from a sample
    # With twice this many rows, experts are the mean of those fitted to parts of about this size,
    # and the blend is learned from a sample of this size.
    part_rows: int = 50_000
    part_class: int = 20  # a part has at least this many rows of each class, or all of them
    few_rows: int = 200  # up to this many, a plain machine is solved from the rows' products,
    kernel_steps: int = 12  # in this many steps
    few_classes: int = 20  # up to this many, a plain machine sees every row
    rivals_per_row: int = 4  # a class is trained against this many others for each of its rows,
    rivals: int = 200  # and with few classes, this many more
    # With many classes it has at least its machine's `rivals`; and if that machine is a telling
    # one, at least its share of these.
    all_rivals: int = 15_000
    entries_a_call: int = 200_000  # classes' problems are joined until they have about this many
    ratio_smoothing: float = 2  # added to the counts of a log-count ratio
    ratio_floor: float = 0.1  # added to the ratio
    tolerance: float = 0.1  # LIBLINEAR's own default
    iterations: int = 100
    smallest_weight: float = 0.01  # that is kept; it moves the odds by 1% at most
