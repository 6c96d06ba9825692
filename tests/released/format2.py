"""The commands behind `format-2/`, which the release of format 2 (commit 6d07e9d) wrote.

Run from a checkout of that commit, this writes it again:

    PYTHONPATH=.:/path/to/tests python -m released.format2
"""

import csv
import importlib
import json
import pickle
import shutil
import tempfile
from pathlib import Path

from released import commands

HERE = commands.HERE / "format-2"
TEXTS = ["it runs fast", "it runs fast", "The CAR is awful!", "mine leaks 好", "", "it is great"]
DOMAINS = ["phones", "batteries", "cars", "kettles", "cars", None]
# For each folder: the module and its flags.
FOLDERS = {
    "linear": ("train", "{rows} --no-baselines --no-report"),
    "encoder": ("train", "{rows} --no-baselines --no-report --encoder {encoder}"),
    "updated": ("train", "{more} --from {here}/linear"),
    "table-cnn": ("train_fdu", "--table {rows} --epochs 1 --embeddings {here}/../vectors.txt"),
    "table-adapted": ("msuda", "--table {rows} --epochs 1 --target cars phones"),
    "benchmark": ("train", "--sample --benchmark amazon --folds 0"),
}
PHRASES = {"is great": "good", "is awful": "bad"}


def write_rows(path, phrases):
    """`phrases` gives each domain's own, with their labels."""
    rows = [
        (f"{start} {phrase} {end}", label, domain)
        for domain, own in phrases.items()
        for start in ("it", "mine", "ours")
        for end in ("", "for me", "so far", "today")
        for phrase, label in (PHRASES | own).items()
    ]
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([("text", "label", "domain"), *rows])
    return path


def tiny_encoder(folder, **options):
    """A random sentence encoder of a few kilobytes."""
    import torch
    from sentence_transformers import SentenceTransformer
    from transformers import BertConfig, BertModel, BertTokenizer

    words = "[PAD] [UNK] [CLS] [SEP] [MASK] it mine is great awful runs fast query :".split()
    sizes = dict(hidden_size=8, num_hidden_layers=2, num_attention_heads=1, intermediate_size=8)
    torch.manual_seed(0)
    config = BertConfig(vocab_size=len(words), max_position_embeddings=32, **sizes)
    BertModel(config).save_pretrained(folder)
    BertTokenizer({word: n for n, word in enumerate(words)}).save_pretrained(folder)
    SentenceTransformer(str(folder), **options).save(str(folder), create_model_card=False)
    return folder


def main():
    import mdat
    from mdat.corpora import generated

    commands.shrink(setattr, generated)
    shutil.rmtree(HERE, ignore_errors=True)
    with tempfile.TemporaryDirectory() as name:
        scratch, fast = Path(name), {"runs fast": "good"}
        old = {"phones": fast, "batteries": {"runs fast": "bad"}, "cars": fast}
        new = {"kettles": {"leaks": "fault"}, "cars": {"leaks": "bad"}}
        prompt = {"prompts": {"query": "query: "}, "default_prompt_name": "query"}
        places = {
            "here": HERE,
            "rows": write_rows(scratch / "rows.csv", old),
            "more": write_rows(scratch / "more.csv", new),
            "encoder": tiny_encoder(scratch / "e5-small", **prompt),
        }
        for folder, (module, given) in FOLDERS.items():
            given = [flag.format(**places) for flag in given.split()]
            importlib.import_module(module).main([*given, "--out", str(HERE / folder)])
    for unwanted in [*HERE.rglob("*.png"), *HERE.rglob(".lock")]:
        unwanted.unlink()
    model = mdat.Classifier().fit(TEXTS[:4], ["good", "bad", "bad", "bad"], domains=DOMAINS[:4])
    (HERE / "classifier.pickle").write_bytes(pickle.dumps(model))
    models = {file.parent.name: mdat.load(file.parent) for file in HERE.glob("*/model.json")}
    models["classifier.pickle"] = model
    answers = {k: m.predict_proba(TEXTS, DOMAINS).round(6).tolist() for k, m in models.items()}
    (HERE / "release.json").write_text(json.dumps({"answers": answers}, indent=1) + "\n")


if __name__ == "__main__":
    main()
