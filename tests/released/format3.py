"""The commands behind `format-3/`, which the release of format 3 (commit 6417795) wrote.

Run from a checkout of that commit, this writes it again:

    PYTHONPATH=$PWD:/path/to/tests python -m released.format3
"""

import contextlib
import importlib
import json
import os
import shutil
import tempfile
from pathlib import Path

import torch
from released import commands, format2

HERE = commands.HERE / "format-3"
TEXTS = [*format2.TEXTS, "mine is awful today", "<p>it <b>is great</b></p>"]
DOMAINS = [*format2.DOMAINS, "toys", "phones"]  # the toys have no labels
PLAIN = "--no-baselines --no-report"
# For each folder: the module and its flags.
FOLDERS = {
    "linear": ("train", "{rows} {bare} --no-baselines"),
    "updated": ("train", "{more} --from {here}/linear --no-report"),
    "network": ("train", "{rows} --epochs 2 " + PLAIN),
    "encoder": ("train", "{rows} --encoder {encoder} " + PLAIN),
    "tuned": ("train", "{many} --encoder {encoder} --fine-tune " + PLAIN),
    "onnx": ("mdat.commands.export", "{here}/encoder"),
    "onnx-tuned": ("mdat.commands.export", "{here}/tuned --int8"),
    "table-cnn": ("train_fdu", "--table {rows} --epochs 1 --embeddings {here}/../vectors.txt"),
    "table-mlp": ("train_amazon", "--table {rows} --epochs 1"),
    "table-encoder": ("train_fdu", "--table {rows} --epochs 1 --encoder {encoder}"),
    "benchmark": ("train", "--sample --benchmark amazon --folds 0"),
}
# Half-finished folders: the module, its flags, and the checkpoint after which it was stopped.
UNFINISHED = {
    "amazon": ("train_amazon", "--sample --epochs 2 --folds 0 1", 3),
    "fdu": ("train_fdu", "--sample --epochs 2 --embeddings {here}/../vectors.txt", 1),
    "network-unfinished": ("train", "{here}/../table.csv --epochs 2 " + PLAIN, 1),
}


def run(module, flags, out, **places):
    given = [flag.format(here=HERE, **places) for flag in flags.split()]
    importlib.import_module(module).main([*given, "--out", str(out)])


def write_finished(scratch):
    fast, bare = {"runs fast": "good"}, scratch / "bare.csv"
    old = {"phones": fast, "batteries": {"runs fast": "bad"}, "cars": fast}
    new = {"kettles": {"leaks": "fault"}, "cars": {"leaks": "bad"}}
    toys = [f"toy {n} {phrase},,toys\n" for n in range(30) for phrase in format2.PHRASES]
    bare.write_text("text,label,domain\n" + "".join(toys))
    numbered = {
        d: {f"{p} {n}": y for p, y in own.items() for n in range(30)} for d, own in old.items()
    }
    prompt = {"prompts": {"query": "query: "}, "default_prompt_name": "query"}
    places = {
        "bare": bare,
        "rows": format2.write_rows(scratch / "rows.csv", old),
        "many": format2.write_rows(scratch / "many.csv", numbered),  # enough to be tuned on
        "more": format2.write_rows(scratch / "more.csv", new),
        "encoder": format2.tiny_encoder(Path("e5-small"), **prompt),
    }
    for name, (module, flags) in FOLDERS.items():
        run(module, flags, HERE / name, **places)
    saved = torch.load(weights := HERE / "table-encoder/seed-0.pt")
    saved["config"] = json.loads(json.dumps(saved["config"]).replace(f"{HERE}/", ""))
    torch.save(saved, weights)  # with no path of this machine


def write_unfinished(scratch):
    """Returns the figures that each folder has when it is not stopped."""
    from mdat.runs.folder import Folder

    save, figures = Folder.save_checkpoint, {}
    for name, (module, flags, stop) in UNFINISHED.items():
        done = []

        def stopping(*args, done=done, stop=stop):
            done.append(save(*args))
            if len(done) == stop:
                raise KeyboardInterrupt

        Folder.save_checkpoint = stopping
        with contextlib.suppress(SystemExit):
            run(module, flags, HERE / name)
        Folder.save_checkpoint = save
        run(module, flags, scratch / name)
        figures[name] = commands.figures(scratch / name)
    return figures


def main():
    import mdat
    from mdat.corpora import generated

    commands.shrink(setattr, generated)
    shutil.rmtree(HERE, ignore_errors=True)
    HERE.mkdir()
    os.chdir(HERE)  # `table-encoder` names its encoder's folder, and opens only from here
    with tempfile.TemporaryDirectory() as scratch:
        write_finished(Path(scratch))
        figures = write_unfinished(Path(scratch))
    for unwanted in [*HERE.rglob("*.png"), *HERE.rglob(".lock")]:
        unwanted.unlink()
    models = {file.parent.name: mdat.load(file.parent) for file in HERE.glob("*/model.json")}
    answers = {k: m.predict_proba(TEXTS, DOMAINS).round(6).tolist() for k, m in models.items()}
    labels = {k: m.classes_.tolist() for k, m in models.items()}
    found = {"answers": answers, "labels": labels, "figures": figures}
    (HERE / "release.json").write_text(json.dumps(found) + "\n")


if __name__ == "__main__":
    main()
