"""MDAT from three labelled sources to one unlabelled target: Table 6 of Wu (2024).

python msuda.py --out runs/msuda
python msuda.py --table reviews.csv --target toys --out model/
"""

from collections.abc import Callable, Sequence

from mdat import data
from mdat.errors import one_line_errors
from mdat.fast.optimizers import Adam, ascend, descend
from mdat.losses import centroid_discrepancy, classification_loss, margin_discrepancy, ramp
from mdat.models import SharedPrivate, SharedPrivateMLP
from mdat.paper.command import PaperParser, run_command
from mdat.paper.run import Run
from mdat.paper.settings import EncoderSettings, MLPSettings

# The paper's values (section 5.1).
ALPHA = 0.5
BETA = 4.0
LEARNING_RATE = 1e-4
BATCH_SIZE = 8  # labelled rows, and as many unlabelled, from each domain
SHARED, PRIVATE = 128, 64
DROPOUT = 0.4
HIDDEN = 1000, 500
# Our choices (docs/method.md).
EPOCHS = 5  # with more, the sources still gain and a target loses
RAMP_STEPS = 10_000  # steps over which alpha rises, as in MDD


def settings() -> MLPSettings:
    """The constants as one value, which flags and experiments may change."""
    common = ALPHA, BETA, LEARNING_RATE, BATCH_SIZE, EPOCHS, SHARED, PRIVATE, DROPOUT
    return MLPSettings(*common, hidden=HIDDEN, averaging=True, ramp_steps=RAMP_STEPS)


def network(s: MLPSettings | EncoderSettings, dataset: data.Dataset) -> SharedPrivate:
    """No domain has a private extractor (section 7.4.3)."""
    if isinstance(s, EncoderSettings):
        return s.network([], dataset.classes)
    sizes = dataset.inputs, s.hidden, s.shared, s.private
    return SharedPrivateMLP([], *sizes, s.dropout, dataset.classes, not s.dense_adam)


def train(run: Run[MLPSettings], network: Callable = network, **terms: Callable) -> SharedPrivate:
    """Algorithm 1 for one target. `terms` are further losses (docs/scripts.md)."""
    s, dataset = run.settings, run.dataset
    model: SharedPrivate = network(s, dataset).to(run.device)
    centroid = s.discrepancy == "centroid"
    discrepancy = centroid_discrepancy if centroid else margin_discrepancy
    auxiliary = model.auxiliary(heads=len(dataset.unlabelled) if centroid else None)
    optimizer = Adam(model.parameters(), s.learning_rate)
    adversary = Adam(auxiliary.parameters(), s.learning_rate)

    for progress, batch in run.steps(s.batch_size, model, auxiliary, optimizer, adversary):
        features = model.features(batch.rows, batch.sizes)  # (rows, 128 + 64)
        logits = model.classifier(features)
        j_c = classification_loss(logits, batch.labels, batch.domains)
        j_d = discrepancy(auxiliary(features), logits, batch.domains, s.beta)
        clock = run.step / s.ramp_steps if s.ramp_steps else progress
        alpha = s.alpha * ramp(clock) if s.ramp else s.alpha
        more = {name: term(batch, features, logits, progress) for name, term in terms.items()}
        descend(optimizer, sum(more.values(), j_c + alpha * j_d))  # line 5

        j_d = discrepancy(auxiliary(features.detach()), logits, batch.domains, s.beta)
        ascend(adversary, j_d)  # line 6
        run.record(j_c, j_d, **more)
    return model


@one_line_errors()
def main(argv: Sequence[str] | None = None, method: Callable | None = None) -> None:
    parser = PaperParser(__doc__, data.AMAZON_DOMAINS, EPOCHS, ALPHA, BETA)
    parser.add_argument("--target", nargs="+", metavar="NAME", help="of --domains; default: each")
    parser.add_dense_adam()
    parser.add_encoder()
    args = parser.parse(argv)
    run_command("msuda", method or train, settings(), args)


if __name__ == "__main__":
    main()
