"""MDD on Office-31's six transfer tasks: equations 21 and 22 of the slides of Zhang et al. (2019).

python train_office.py --out runs/office
python train_office.py --sample --tasks Ar-Cl
python train_office.py --source labelled/ --target new/ --out runs/mine
"""

from collections.abc import Sequence
from functools import partial

import torch

from mdat import flags
from mdat.errors import one_line_errors
from mdat.fast.optimizers import Adam, descend
from mdat.losses import classification_loss, ramp, reverse_gradient, source_target_discrepancy
from mdat.office.model import ImageModel
from mdat.office.transfer import Transfer, run_transfers

# There is no development set, so these were fixed beforehand, and the last step is reported.
ENCODER = "microsoft/resnet-50"
GAMMA = 4.0  # the slides' choice
ETA = 1.0  # the discrepancy's weight, before the ramp
LEARNING_RATE = 1e-3
BATCH_SIZE = 32  # source rows, and as many target rows
STEPS = 1200
WIDTH = 256  # of the bottleneck, and of each head's hidden layer
DROPOUT = 0.5


def settings(gamma: float = GAMMA) -> dict[str, float]:
    """What a run uses, as results.json holds it."""
    loop = dict(learning_rate=LEARNING_RATE, batch_size=BATCH_SIZE, steps=STEPS)
    return dict(gamma=gamma, eta=ETA, width=WIDTH, dropout=DROPOUT) | loop


def train(task: Transfer, seed: int, gamma: float = GAMMA) -> ImageModel:
    """Eq. 22 in one optimiser: f' ascends D, and the reversed gradient makes psi descend it."""
    torch.manual_seed(seed)
    model = ImageModel(task.source.shape[1], WIDTH, task.classes, DROPOUT).to(task.source.device)
    auxiliary = model.auxiliary().to(task.source.device)
    optimizer = Adam([*model.parameters(), *auxiliary.parameters()], LEARNING_RATE)
    is_target = torch.arange(2 * BATCH_SIZE, device=task.source.device) >= BATCH_SIZE

    for step, (source, labels, target) in enumerate(task.batches(BATCH_SIZE, STEPS, seed)):
        features = model.bottleneck(torch.cat([source, target]))  # (32 + 32, 256)
        logits = model.classifier(features)
        auxiliary_logits = auxiliary(reverse_gradient(features, ETA * ramp(step / STEPS)))
        error = classification_loss(logits[:BATCH_SIZE], labels)
        discrepancy = source_target_discrepancy(auxiliary_logits, logits, is_target, gamma)
        descend(optimizer, error - discrepancy)
    return model


def train_source_only(task: Transfer, seed: int) -> ImageModel:
    """The same network and source batches, with no sight of the target."""
    torch.manual_seed(seed)
    model = ImageModel(task.source.shape[1], WIDTH, task.classes, DROPOUT).to(task.source.device)
    optimizer = Adam(model.parameters(), LEARNING_RATE)
    for source, labels, _ in task.batches(BATCH_SIZE, STEPS, seed):
        descend(optimizer, classification_loss(model.classifier(model.bottleneck(source)), labels))
    return model


@one_line_errors()
def main(argv: Sequence[str] | None = None) -> None:
    parser = flags.Parser(__doc__)
    add, path = parser.add_argument, flags.path
    flags.add_data_flags(parser)
    add("--dataset", choices=["office31", "office-home"], help="default: the one in --data")
    add("--tasks", nargs="+", metavar="NAME", help="only these, such as A-W, or Ar-Cl")
    add("--source", type=path, metavar="DIR", help="your own images, a subfolder for each class")
    add("--target", type=path, metavar="DIR", help="images to label; any subfolders only score")
    add("--encoder", metavar="NAME", help=f"hub name or folder ({ENCODER})")
    add("--gamma", type=flags.number(float, 1), default=GAMMA, help=f"the margin factor ({GAMMA})")
    add("--out", type=path, metavar="DIR", help="keep the results here, and resume from them")
    flags.add_gpu_flag(parser)
    flags.add_trial_flags(parser)
    args = parser.parse_args(argv)
    args.encoder = args.encoder or (None if args.sample else ENCODER)
    run_transfers(partial(train, gamma=args.gamma), train_source_only, args, settings(args.gamma))


if __name__ == "__main__":
    main()
