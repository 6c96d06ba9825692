"""Checks the GPU's results against the CPU's, then times it beside plain PyTorch.

python -m experiments.gpu --gpu 0

The exit status is 1 if the two devices disagree.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.optim.optimizer import register_optimizer_step_pre_hook

from experiments.timing.steps import SCRIPTS, Steps, compare, table
from mdat.align import align
from mdat.errors import UserError, notice, one_line_errors
from mdat.flags import Parser, add_data_flags, add_gpu_flag, start
from mdat.paper.run import CPU

# Of the difference's length over the CPU's. Rounding can give a near tie to another window, or
# turn Adam's first step for a gradient near zero, so they have this much room.
TOLERANCES = {"gradients": 2e-2, "Adam's updates": 1e-1}
# The devices draw dropout differently, and a GPU has only dense Adam.
ALIKE = dict(dropout=0.0, word_dropout=0.0, private_dropout=0.0, dense_adam=True)


def outcome(steps: Steps, device: torch.device) -> list[list[Tensor]]:
    """The first gradients, and the updates, of the script's own loop from the same weights."""
    first: list[tuple[Tensor, Tensor]] = []

    def keep_first(optimizer: torch.optim.Optimizer, *_: object) -> None:
        weights = optimizer.param_groups[0]["params"]
        first.extend([] if first else [(w.detach().clone(), w.grad.clone()) for w in weights])

    changes = {name: value for name, value in ALIKE.items() if hasattr(steps.settings, name)}
    exact = torch.backends.cudnn.flags(enabled=True, allow_tf32=False)
    with exact, register_optimizer_step_pre_hook(keep_first):
        model = steps.train(0, device, **changes)
    updates = [new - old for new, (old, _) in zip(model.parameters(), first, strict=True)]
    return [[gradient.cpu() for _, gradient in first], [update.cpu() for update in updates]]


def agrees(steps: Steps) -> bool:
    """Prints, for each kind of result, the largest relative difference of any one tensor."""
    found = zip(TOLERANCES.items(), outcome(steps, CPU), outcome(steps, steps.device), strict=True)
    verdicts = []
    for (name, allowed), cpu, gpu in found:
        gaps = [(a - b).norm() / (a.norm() + 1e-30) for a, b in zip(cpu, gpu, strict=True)]
        largest = torch.stack(gaps).max().item()
        print(f"{steps.title}: {name} differ from the CPU's by {largest:.0e}; {allowed:.0e} may")
        verdicts.append(largest <= allowed)
    return all(verdicts)


@one_line_errors()
def main(argv: Sequence[str] | None = None) -> None:
    parser = Parser(__doc__)
    add_data_flags(parser)
    add_gpu_flag(parser)
    parser.set_defaults(gpu=0)
    args = parser.parse_args(argv)
    if (device := start(args).device) == CPU:
        raise UserError("there is no GPU to check; python -m experiments.speed times the CPU")
    both = [Steps(name, args.data, args.sample, device) for name in SCRIPTS]
    if not all([agrees(steps) for steps in both]):
        notice("The GPU's results differ from the CPU's. Train on the CPU, and please report this.")
        raise SystemExit(1)
    print(align(table(compare(both[0]) | compare(both[1]))))


if __name__ == "__main__":
    main()
