"""The commands behind the folders here, which the release of format 1 (commit cbee2d1) wrote.

Run from a checkout of that commit, this writes them again:

    PYTHONPATH=. python /path/to/tests/released/commands.py
"""

import contextlib
import importlib
import json
import shutil
import tempfile
from pathlib import Path

HERE = Path(__file__).parent
ROWS = {"train": 220, "test": 20, "unlabel": 10}  # of the generated sample
SIZES = {"SHARED": 6, "PRIVATE": 3, "HIDDEN": (5, 4), "KERNELS": 3, "BATCH_SIZE": 32}
SCRIPTS = "train_amazon", "train_fdu", "msuda"
# For each folder: the module, its flags, and the checkpoint after which the command was stopped.
FOLDERS = {
    "amazon": ("train_amazon", "--sample --folds 0 1", 3),
    "fdu": ("train_fdu", "--sample --trials 2 --embeddings {here}/vectors.txt", 3),
    "msuda": ("msuda", "--sample --target cars --discrepancy centroid --dense-adam", 1),
    "benchmark": ("train", "--sample --benchmark msuda --target cars phones", 3),
    "table": ("train", "{here}/table.csv", 1),
    "study": (
        "experiments.baselines",
        "--sample --benchmarks msuda --target cars --methods man-nll msda mdan",
        3,
    ),
}


def shrink(assign, generated):
    assign(generated, "ROWS", ROWS)
    for script in map(importlib.import_module, SCRIPTS):
        for name in SIZES.keys() & vars(script):
            assign(script, name, SIZES[name])


def run(name, out):
    module, flags, _ = FOLDERS[name]
    flags = [flag.format(here=HERE) for flag in flags.split()]
    importlib.import_module(module).main([*flags, "--epochs", "2", "--out", str(out)])


def figures(out):
    """Every run's accuracy and curves."""
    return {
        f"{file.parent.relative_to(out).as_posix()} {run['name']}": [
            run["dev_accuracy"],
            *run.get("curves", {}).get("j_c", []),
        ]
        for file in out.rglob("results.json")
        for run in json.loads(file.read_text())["runs"]
    }


def main():
    import checkpoints
    import generated

    found = {"figures": {}}
    shrink(setattr, generated)
    save = checkpoints.Folder.save_checkpoint
    for name, (*_, stop) in FOLDERS.items():
        done = []

        def stopping(*args, done=done, stop=stop):
            done.append(save(*args))
            if len(done) == stop:
                raise KeyboardInterrupt

        shutil.rmtree(HERE / name, ignore_errors=True)
        checkpoints.Folder.save_checkpoint = stopping
        with contextlib.suppress(SystemExit):
            run(name, HERE / name)
        checkpoints.Folder.save_checkpoint = save
        with tempfile.TemporaryDirectory() as whole:
            run(name, Path(whole))
            found["figures"][name] = figures(Path(whole))

    from image_model import ImageModel

    model = ImageModel(3, 4, 2, 0.5)
    checkpoints.Folder(HERE, {}).save_weights("images", model, ["cat", "dog"])
    found["images"] = model.predict(model.bottleneck[0].weight.detach())[:, 1].tolist()
    (HERE / "release.json").write_text(json.dumps(found, indent=1) + "\n")


if __name__ == "__main__":
    main()
