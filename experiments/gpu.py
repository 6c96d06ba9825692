"""Checks the GPU's path against the CPU's results, then times it beside plain PyTorch.

python -m experiments.gpu --gpu 0

The exit status is 1 if the two devices disagree.
"""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor
from torch.optim.optimizer import register_optimizer_step_pre_hook

from experiments import speed
from experiments.profiling.timing import Steps
from mdat.align import align
from mdat.cli.plan import start
from mdat.errors import UserError, notice, one_line_errors

# Of the difference's length over the CPU's. Rounding can give a near tie to another window, or
# turn Adam's first step for a gradient near zero, so those two have more room.
TOLERANCES = {"features": 1e-4, "gradients": 2e-2, "Adam's updates": 1e-1}
NO_DROPOUT = dict(dropout=0.0, word_dropout=0.0, private_dropout=0.0)  # devices draw differently
STEPS = 2


def outcome(steps: Steps, device: torch.device) -> dict[str, list[Tensor]]:
    """What the script's own loop gives from the same weights, without dropout or TF32."""
    own = Steps(steps.script, steps.dataset, STEPS, device)
    gradients: dict[torch.optim.Optimizer, list[Tensor]] = {}

    def keep_first(optimizer: torch.optim.Optimizer, *_: object) -> None:
        weights = optimizer.param_groups[0]["params"]
        gradients.setdefault(optimizer, [weight.grad.cpu() for weight in weights])

    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        before = own.train([], True, **NO_DROPOUT)
        with register_optimizer_step_pre_hook(keep_first):
            after = own.train(own.batches[:STEPS], True, **NO_DROPOUT)
        with torch.no_grad():
            batch = own.batches[0]
            features = before.eval().features(batch.rows, batch.sizes)
            pairs = zip(after.parameters(), before.parameters(), strict=True)
            updates = [(new - old).cpu() for new, old in pairs]
    found = [features.cpu()], next(iter(gradients.values())), updates
    return dict(zip(TOLERANCES, found, strict=True))


def differences(steps: Steps) -> dict[str, float]:
    """For each kind of result, the largest relative difference of any one tensor."""
    cpu, gpu = (outcome(steps, device) for device in (torch.device("cpu"), steps.device))

    def largest(name: str) -> float:
        pairs = zip(cpu[name], gpu[name], strict=True)
        return torch.stack([(a - b).norm() / (a.norm() + 1e-30) for a, b in pairs]).max().item()

    return {name: largest(name) for name in TOLERANCES}


def check_and_time(steps: Mapping[str, Steps], rounds: int) -> None:
    notice("Checking against the CPU...")
    found = [differences(own) for own in steps.values()]
    lines = [["relative difference from the CPU", "FDU-MTL", "Amazon", "allowed"]]
    for name, allowed in TOLERANCES.items():
        lines.append([name, *(f"{own[name]:.0e}" for own in found), f"{allowed:.0e}"])
    print(align(lines), end="\n\n", flush=True)
    if not all(own[name] <= allowed for own in found for name, allowed in TOLERANCES.items()):
        notice("The GPU's results differ from the CPU's. Train on the CPU, and please report this.")
        raise SystemExit(1)

    notice("They agree. Timing both versions...")
    print(align(speed.speed_table(speed.compare(steps["fdu"], steps["amazon"], rounds))))


@one_line_errors()
def main(argv: Sequence[str] | None = None) -> None:
    args = speed.timing_parser(__doc__).parse_args(argv)
    args.gpu = args.gpu or 0
    device = start(args).device
    if device.type == "cpu":
        raise UserError("there is no GPU to check; python -m experiments.speed times the CPU")
    print(speed.heading(args.sample, device), end="\n\n")
    check_and_time(speed.first_steps(args, device), args.rounds)


if __name__ == "__main__":
    main()
