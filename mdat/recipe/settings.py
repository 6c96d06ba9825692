"""Every setting of the default recipe. docs/recipe.md says how they were chosen."""

from dataclasses import dataclass

METRICS = "both", "accuracy", "macro-f1"
SOLVER = "liblinear, dual coordinate descent"


@dataclass(frozen=True)
class Machine:
    """A support vector machine's cost C, and the power of the ratios that scale its features."""

    cost: float
    telling: float


@dataclass(frozen=True)
class Recipe:
    """An experiment changes a value with `dataclasses.replace`."""

    metric: str = "both"  # what the predictions aim at: one of METRICS
    seed: int = 0  # of the folds, and of the order in which the solver takes the rows
    folds: int = 5  # a large table has at most 3
    # The weights of words, pairs, triples, pairs with a gap, and character n-grams.
    shapes: tuple[float, float, float, float, float] = 1, 0.8, 0.5, 0.6, 1
    long_text: int = 300  # characters; where the median text is longer, only words are used
    ngrams: int = 1 << 19  # at most
    idf_power: float = 0.5
    shared: Machine = Machine(cost=0.25, telling=1)
    private: Machine = Machine(cost=3, telling=0)
    bayes: bool = True  # whether naive Bayes joins the blend
    smoothing: float = 0.02  # of naive Bayes
    encoder_cost: float = 10  # C of the logistic regression on an encoder's features
    self_training: float = 1.0  # the weight of what is learned from guessed labels
    weights: int = 1_000_000  # the most that a model keeps

    def __post_init__(self) -> None:
        if self.metric not in METRICS:
            raise ValueError(f"metric is {self.metric!r}, not one of {', '.join(METRICS)}")
        if self.folds < 2:
            raise ValueError("cross-validation needs at least 2 folds")


DEFAULT = Recipe()
