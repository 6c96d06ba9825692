"""The commands behind the folders here, which the release of format 1 (commit cbee2d1) wrote.

Run from a checkout of that commit, this writes them again, with the lists of its names and flags:

    PYTHONPATH=. python /path/to/tests/released/commands.py
"""

import contextlib
import importlib
import inspect
import io
import json
import re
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
STUDIES = "ablation alignment baselines bound few_labels gamma ingredients sensitivity speed"
COMMANDS = [*SCRIPTS, "train", "predict", "train_office", "experiments.your_data"]
COMMANDS += [f"experiments.{name}" for name in STUDIES.split()]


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


def flags_of(command):
    with contextlib.redirect_stdout(io.StringIO()) as out, contextlib.suppress(SystemExit):
        importlib.import_module(command).main(["--help"])
    return sorted(set(re.findall(r"^  (--[\w-]+)", out.getvalue(), re.MULTILINE)))


def parameters(function):
    """As `name`, `name=default`, `*name` or `**name`; a lone `*` precedes keywords."""
    signature = inspect.signature(function)
    bare = [p.replace(annotation=p.empty) for p in signature.parameters.values()]
    return str(inspect.Signature(bare))


def released_parameters(text):
    """A default that is not a plain value, such as a recipe, is not compared."""
    text = re.sub(
        r"<factory>|<function .*? at \w+>|(?:Recipe|Machine)\((?:[^()]|\([^()]*\))*\)", "...", text
    )
    scope = {"inf": float("inf"), "PosixPath": Path, "device": lambda type: ...}
    exec(f"def function{text}: pass", scope)
    return list(inspect.signature(scope["function"]).parameters.values())


def check_names(module, names):
    for name, text in names.items():
        value = importlib.import_module(f"mdat.{module}")
        for part in name.split("."):
            value = getattr(value, part)
        if text is None:
            continue
        old, new = released_parameters(text), list(inspect.signature(value).parameters.values())
        by_name = {parameter.name: parameter for parameter in new}
        for place, was in enumerate(old):
            now = by_name.pop(was.name)
            assert now.kind == was.kind, name
            assert was.kind >= was.KEYWORD_ONLY or new[place] is now, name
            assert was.default in (was.empty, ..., now.default), name
        added = (p for p in by_name.values() if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD))
        assert all(parameter.default is not parameter.empty for parameter in added), name


def public(module):
    for name, value in vars(module).items():
        if name[0] != "_" and getattr(value, "__module__", None) == module.__name__:
            with contextlib.suppress(ValueError, TypeError):
                yield name, parameters(value)
            for member in vars(value) if inspect.isclass(value) else ():
                if member[0] != "_" and inspect.isfunction(getattr(value, member)):
                    yield f"{name}.{member}", parameters(getattr(value, member))


def main():
    import checkpoints
    import generated

    modules = sorted({path.stem for path in Path().glob("*.py")} - {"hatch_build"})
    names = {m: dict(public(importlib.import_module(m))) for m in modules}
    names["errors"]["UserError"] = None
    found = {"names": names, "flags": {c: " ".join(flags_of(c)) for c in COMMANDS}, "figures": {}}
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
