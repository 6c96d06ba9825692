"""The values that `train.py --network` trains with."""

from dataclasses import dataclass


@dataclass(frozen=True)
class NetworkSettings:
    # The paper's.
    alpha: float = 0.5
    beta: float = 4.0
    # Ours, chosen on development data (docs/default-model.md).
    shared: tuple[int, int] = 8, 128  # four shared features for each class, within these bounds
    private: int = 8
    private_weights: int = 1 << 23  # in all the private extractors together
    kept_features: int = 45  # dropout leaves about this many of a row's features,
    dropout: tuple[float, float] = 0.4, 0.7  # within these bounds
    encoder_dropout: float = 0.9  # of the n-grams beside an encoder, which they would drown out
    hide_domain: float = 0.3  # the share of rows that train as a new domain must
    telling: bool = True  # scale each feature by how well it tells the classes apart
    self_training: float = 1.0  # the weight of the guessed labels' loss
    sharpness: float = 2.0  # of the guessed labels: see guesses.py
    balance: float = 0.5
    unlabelled_ratio: int = 3  # the most unlabelled rows in a step, for each labelled one
    learning_rate: float = 3e-3  # falls to zero over the training
    batch_sizes: tuple[int, int] = 64, 256  # labelled rows a step: more for larger tables
    epoch_steps: tuple[int, int] = 75, 200  # the least in an epoch, and where batches start to grow
    epochs: int = 8
    last_epochs: int = 2  # development accuracy picks one of these


DEFAULT = NetworkSettings()
