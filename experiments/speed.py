"""Times the scripts' training step and evaluation, beside the same work in plain PyTorch.

python -m experiments.speed --out runs/speed

It also measures start-up, memory, the step's share of the machine's limits, its growth, and the
calls that it would make of a GPU. Run it on an idle machine.
"""

from argparse import Namespace
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from statistics import median

import torch

import train_amazon
import train_fdu
from experiments.profiling import launches, limits
from experiments.profiling.timing import Steps, uncompiled
from mdat import data, machine, ranks
from mdat.align import align
from mdat.cli.flags import Parser, add_data_flags, add_gpu_flag, number, passed_on, path
from mdat.cli.plan import start
from mdat.errors import notice, one_line_errors
from mdat.paper.results import Record, prepare_out, write

SCRIPTS = {"fdu": train_fdu, "amazon": train_amazon}
AMAZON_STEPS = 5  # for each of FDU-MTL's, as they are much shorter
TITLES = {
    "fdu": "FDU-MTL, a step",
    "amazon": "Amazon, a step",
    "amazon_dense_adam": "Amazon, a step with --dense-adam",
    "fdu_evaluation": "FDU-MTL, all development rows",
    "fdu_uncompiled": "FDU-MTL, a step with no C compiler",
    "amazon_uncompiled": "Amazon, a step with no C compiler",
}


def compare(fdu: Steps, amazon: Steps, rounds: int) -> Record:
    """The versions take turns, so that a slow spell hits both; the median round counts."""

    def medians(*timers: Callable[[], float]) -> list[float]:
        found = [[timer() for timer in timers] for _ in range(rounds)]
        return [median(times) for times in zip(*found, strict=True)]

    def without_compiler(steps: Steps) -> float:
        with uncompiled():
            return steps.ours()

    versions: dict[Steps, dict[str, Callable[[], float]]] = {
        fdu: {"fdu": fdu.ours},
        amazon: {"amazon": amazon.ours},
    }
    if fdu.device.type == "cpu":  # a GPU has one path
        versions[amazon]["amazon_dense_adam"] = partial(amazon.ours, dense_adam=True)
        for name, steps in zip(SCRIPTS, versions, strict=True):
            versions[steps][f"{name}_uncompiled"] = partial(without_compiler, steps)
    pairs: dict[str, list[float]] = {}
    for steps, timers in versions.items():
        plain, *ours = medians(steps.plain, *timers.values())
        pairs |= {name: [plain, fast] for name, fast in zip(timers, ours, strict=True)}
    pairs["fdu_evaluation"] = medians(partial(fdu.evaluation, True), partial(fdu.evaluation, False))
    seconds = {n: {"plain": pairs[n][0], "fast": pairs[n][1]} for n in TITLES if n in pairs}
    speedup = {name: round(times["plain"] / times["fast"], 2) for name, times in seconds.items()}
    return {"speedup": speedup, "seconds": seconds}


def speed_table(results: Mapping[str, Record]) -> list[list[str]]:
    lines = [["seconds", "plain PyTorch", "ours", "times faster"]]
    for name, times in results["seconds"].items():
        speedup = f"{results['speedup'][name]:.1f}"
        lines.append([TITLES[name], f"{times['plain']:.3f}", f"{times['fast']:.3f}", speedup])
    return lines


def limits_table(results: Mapping[str, Record]) -> list[list[str]]:
    peaks = results["peaks"]
    rows = {
        "first_step_seconds": ("seconds from launch to the end of the first step", ".1f"),
        "peak_memory_mb": ("peak memory, MB", ".0f"),
        "peak_gpu_memory_mb": ("peak GPU memory, MB", ".0f"),
        "matrix_share": (f"matrix products, as a share of {peaks['gflops']:.0f} GFLOP/s", ".0%"),
        "memory_share": (f"Adam's traffic, as a share of {peaks['gb_a_second']:.0f} GB/s", ".0%"),
        "length": ("a step's growth at ten times the document length", ".1f"),
        "vocabulary": ("at ten times the vocabulary", ".1f"),
        "domains": ("at ten times the domains", ".1f"),
    }
    lines = [["", "FDU-MTL", "Amazon"]]
    for key, (title, style) in rows.items():
        values = [results["limits"][name].get(key) for name in SCRIPTS]
        lines += [[title, *(format(value, style) for value in values)]] if all(values) else []
    return lines


def gpu_calls_table(results: Mapping[str, Record]) -> list[list[str]]:
    rows = {
        "operators": "operators a step",
        "uploads": "uploads a step, from pinned memory",
        "waits": "waits for the GPU",
        "convolution_shapes": "shapes of the convolutions' input, in a seed's training",
    }
    found = results["gpu_calls"].values()
    lines = [[title, *(str(own.get(key, "")) for own in found)] for key, title in rows.items()]
    return [["", "FDU-MTL", "Amazon"], *lines]


def heading(sample: bool, device: torch.device) -> str:
    source = "generated sample data" if sample else "the benchmarks"
    found = machine.hardware(device)
    return f"On {source}, with {found['gpu'] or found['cpu']}, {found['threads']} thread(s)"


def timing_parser(description: str | None) -> Parser:
    parser = Parser(description)
    add = parser.add_argument
    add_data_flags(parser)
    add("--steps", type=number(int, 1), default=6, help="of FDU-MTL's, timed in a round (6)")
    add("--rounds", type=number(int, 1), default=3, help="turns that each version takes (3)")
    add_gpu_flag(parser)
    return parser


def first_steps(args: Namespace, device: torch.device) -> dict[str, Steps]:
    steps = {}
    for name, count in {"fdu": args.steps, "amazon": AMAZON_STEPS * args.steps}.items():
        domains = data.domains_of(name, args.sample)
        (dataset,) = data.load_benchmark(name, [0], domains, args.data, args.sample)
        steps[name] = Steps(SCRIPTS[name], dataset, count, device)
    return steps


@one_line_errors()
def main(argv: Sequence[str] | None = None) -> None:
    parser = timing_parser(__doc__)
    parser.add_argument("--out", type=path, metavar="DIR", help="write results.json here")
    args = parser.parse_args(argv)
    if ranks.count() > 1:
        parser.error("timings need the machine to themselves: run this without torchrun")
    device = start(args).device  # the process is tuned for both versions
    if args.out:
        prepare_out(args.out, "speedup")

    notice("Timing start-up...")
    found = {name: limits.start_up(s.__name__, passed_on(args)) for name, s in SCRIPTS.items()}

    notice("Timing both versions...")
    steps = first_steps(args, device)
    results = compare(steps["fdu"], steps["amazon"], args.rounds)

    notice("Timing the machine's limits, and larger steps...")
    peaks = limits.peaks(device, 256 if args.sample else 8192 if device.type == "cuda" else 2048)
    for name, own in steps.items():
        work, fast = limits.work(own), results["seconds"][name]["fast"]
        found[name] |= work | limits.growth(own, args.steps)
        found[name]["matrix_share"] = work["gflop"] / fast / peaks["gflops"]
        found[name]["memory_share"] = work["gb"] / fast / peaks["gb_a_second"]

    notice("Counting a GPU's calls...")
    calls = {name: launches.calls(own) for name, own in steps.items()}
    calls["fdu"]["convolution_shapes"] = launches.convolution_shapes(steps["fdu"])

    results |= {"peaks": peaks, "limits": found, "gpu_calls": calls}
    tables = speed_table, limits_table, gpu_calls_table
    print(heading(args.sample, device), *(align(table(results)) for table in tables), sep="\n\n")
    if args.out:
        settings = {name: getattr(args, name) for name in ("steps", "rounds", "sample")}
        settings["experiment"] = "speed"
        write(args.out / "results.json", settings, results | machine.provenance(device))


if __name__ == "__main__":
    main()
