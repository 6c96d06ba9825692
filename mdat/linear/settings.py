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
class Adapting:
    """Of self-training on a domain's unlabelled rows."""

    fewest: int = 50  # unlabelled rows that a domain needs
    enough: int = 300  # labelled rows, beyond which guesses did no good on development rows
    bayes: float = 8.0  # the weight of each expert that is fitted to the guesses
    machine: float = 1.2
    regression: float = 1.0
    smoothing: float = 1  # of naive Bayes: more than on labels, or it learns the guesses by heart
    share_steps: int = 3  # of expectation-maximisation; more run away when the model is weak
    foreign: tuple[float, float] = 0.075, 0.325  # between these, faith in its shares falls to 0
    informed: float = 0.3  # as it does when the scores settle less of the classes' entropy


@dataclass(frozen=True)
class Hiding:
    """Of the trials in which labelled domains have their labels hidden."""

    fewest: int = 30  # labelled rows that a domain needs, to be hidden
    domains: int = 20  # that are hidden, at most: the largest
    groups: int = 5  # of domains that are hidden together, at most
    folds: int = 3
    rows: int = 4000  # the most that one trial is fitted to
    domain_rows: int = 1000  # the most of a hidden domain that it adapts to, or scores
    clear: float = 1.28  # standard errors that make a gain clear: 90%, one-sided
    harm: float = 5  # the points that no hidden domain may clearly lose
    # Points of expected accuracy for each point of confidence, and of the domain's own topic.
    by_confidence: float = 0.3
    by_foreign: float = 0.5
    worth: float = 1  # the points by which a model must clearly beat the commonest class
    learning: float = 0.1  # errors fall as this power of the rows, of which a trial has fewer
    usual_spread: float = 5  # of domains' accuracies; it counts as this many more domains:
    usual_weight: int = 2


@dataclass(frozen=True)
class Updating:
    """Of adding rows to a trained model."""

    fewest: int = 20  # labelled rows that give a new domain experts of its own
    pull: float = 1  # of their weights towards a half; it matters with few rows
    # Of the old model's towards 1. Rows are often labelled because that model doubts them, and
    # then cross-validation on them underrates it.
    old_pull: float = 8
    # The prior's variance for an n-gram that one earlier text held, and the power by which it
    # falls as more did. A wider prior finds more of a new class, and loses more of the old.
    variance: float = 30.0
    power: float = 0.5
    rivals: int = 5  # the likeliest other classes, which a row is trained against
    caution: float = 1  # the log odds that a new class starts behind, if no row is of an old one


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
    part_rows: int = 50_000
    adapting: Adapting = Adapting()
    hiding: Hiding = Hiding()
    updating: Updating = Updating()

    pull = 0.5  # TEMPORARY
    fitting = blending = property(lambda self: self)  # TEMPORARY

    def __post_init__(self) -> None:
        if self.metric not in METRICS:
            raise ValueError(f"metric is {self.metric!r}, not one of {', '.join(METRICS)}")
        if self.folds < 2:
            raise ValueError("cross-validation needs at least 2 folds")


DEFAULT = Recipe()
