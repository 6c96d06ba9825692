"""The default model's settings. docs/default-model.md says how they were chosen."""

from dataclasses import dataclass

METRICS = "both", "accuracy", "macro-f1"


@dataclass(frozen=True)
class Machine:
    """A support vector machine's settings."""

    cost: float  # scikit-learn's C
    # Each feature is scaled by how well it tells the class from the others (its log-count ratio,
    # as in NBSVM), to this power. So 0 is a plain machine.
    telling: float
    rivals: int = 40  # the fewest rows of other classes that a class is trained against


@dataclass(frozen=True)
class Recipe:
    """An experiment changes a value with `dataclasses.replace`."""

    metric: str = "both"  # what the predictions aim at: one of METRICS
    seed: int = 0  # of the folds, and of the order in which the solver takes the rows
    folds: int = 5
    # The weights of words, pairs, triples, pairs with a gap, and character n-grams.
    shapes: tuple[float, float, float, float, float] = 1, 0.8, 0.5, 0.6, 1
    long_text: int = 300  # characters; where the median text is longer, only words are used
    ngrams: int = 1 << 19  # at most
    idf_power: float = 0.5
    shared: Machine = Machine(cost=0.25, telling=1)
    private: Machine = Machine(cost=3, telling=0, rivals=20)
    names: bool = True  # whether the classes' names count, where rows are few
    prototypes: bool = False  # whether they join the blend; a fit that uses the names sets it
    smoothing: float = 0.02  # of naive Bayes
    encoder_cost: float = 10  # C of the logistic regression on an encoder's features
    self_training: float = 1.0  # the weight of what is learned from guessed labels
    weights: int = 1_000_000  # the most that a model keeps
    # With twice this many rows, experts are the mean of those fitted to parts of about this size,
    # and the blend is learned from a sample of this size.
    part_rows: int = 25_000

    def __post_init__(self) -> None:
        if self.metric not in METRICS:
            raise ValueError(f"metric is {self.metric!r}, not one of {', '.join(METRICS)}")
        if self.folds < 2:
            raise ValueError("cross-validation needs at least 2 folds")


DEFAULT = Recipe()
