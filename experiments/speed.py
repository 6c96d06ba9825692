"""Times the scripts' training step and evaluation, beside the same work in plain PyTorch.

python -m experiments.speed --out runs/speed

It also measures start-up, memory, the step's share of the machine's limits, and its growth.
Run it on an idle machine.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from statistics import median

import data
import train_amazon
import train_fdu
from experiments.profiling import limits
from experiments.profiling.timing import Steps
from mdat import machine, ranks
from mdat.align import align
from mdat.commands.plan import start
from mdat.errors import notice, one_line_errors
from mdat.flags import Parser, add_data_flags, add_gpu_flag, number, passed_on, path
from mdat.runs.results import Record, prepare_out, write

SCRIPTS = {"fdu": train_fdu, "amazon": train_amazon}
AMAZON_STEPS = 5  # for each of FDU-MTL's, as they are much shorter
TITLES = {
    "fdu": "FDU-MTL, a step",
    "amazon": "Amazon, a step",
    "amazon_dense_adam": "Amazon, a step with --dense-adam",
    "fdu_evaluation": "FDU-MTL, all development rows",
}


def compare(fdu: Steps, amazon: Steps, rounds: int) -> Record:
    """Seconds. The versions take turns, so that a slow spell hits both; the median round counts."""

    def medians(*timers: Callable[[], float]) -> list[float]:
        found = [[timer() for timer in timers] for _ in range(rounds)]
        return [median(times) for times in zip(*found, strict=True)]

    plain, lazy, dense = medians(amazon.plain, amazon.ours, partial(amazon.ours, dense_adam=True))
    pairs = {
        "fdu": medians(fdu.plain, fdu.ours),
        "amazon": [plain, lazy],
        "amazon_dense_adam": [plain, dense],
        "fdu_evaluation": medians(partial(fdu.evaluation, True), partial(fdu.evaluation, False)),
    }
    return {name: {"plain": plain, "fast": fast} for name, (plain, fast) in pairs.items()}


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


@one_line_errors()
def main(argv: Sequence[str] | None = None) -> None:
    parser = Parser(__doc__)
    add = parser.add_argument
    add_data_flags(parser)
    add("--steps", type=number(int, 1), default=6, help="of FDU-MTL's, timed in a round (6)")
    add("--rounds", type=number(int, 1), default=3, help="turns that each version takes (3)")
    add_gpu_flag(parser)
    add("--out", type=path, metavar="DIR", help="write results.json here")
    args = parser.parse_args(argv)
    if ranks.count() > 1:
        parser.error("timings need the machine to themselves: run this without torchrun")
    device = start(args).device  # the process is tuned for both versions
    if args.out:
        prepare_out(args.out, "speedup")

    notice("Timing start-up...")
    found = {name: limits.start_up(s.__name__, passed_on(args)) for name, s in SCRIPTS.items()}

    notice("Timing both versions...")
    fdu, amazon = (
        data.load_benchmark(b, [0], data.domains_of(b, args.sample), args.data, args.sample)[0]
        for b in SCRIPTS
    )
    steps = {"fdu": Steps(train_fdu, fdu, args.steps, device)}
    steps["amazon"] = Steps(train_amazon, amazon, AMAZON_STEPS * args.steps, device)
    seconds = compare(steps["fdu"], steps["amazon"], args.rounds)

    notice("Timing the machine's limits, and larger steps...")
    peaks = limits.peaks(device, 256 if args.sample else 8192 if device.type == "cuda" else 2048)
    for name, own in steps.items():
        work, fast = limits.work(own), seconds[name]["fast"]
        found[name] |= work | limits.growth(own, args.steps)
        found[name]["matrix_share"] = work["gflop"] / fast / peaks["gflops"]
        found[name]["memory_share"] = work["gb"] / fast / peaks["gb_a_second"]

    speedup = {name: round(times["plain"] / times["fast"], 2) for name, times in seconds.items()}
    results = {"speedup": speedup, "seconds": seconds, "peaks": peaks, "limits": found}
    source = "generated sample data" if args.sample else "the benchmarks"
    hardware = machine.hardware(device)
    print(
        f"On {source}, with {hardware['gpu'] or hardware['cpu']}, {hardware['threads']} thread(s)"
    )
    print(align(speed_table(results)), align(limits_table(results)), sep="\n\n")
    if args.out:
        settings = {name: getattr(args, name) for name in ("steps", "rounds", "sample")}
        settings["experiment"] = "speed"
        write(args.out / "results.json", settings, results | machine.provenance(device))


if __name__ == "__main__":
    main()
