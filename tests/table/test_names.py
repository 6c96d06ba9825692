"""Names that count as one, and saved models that tell them apart."""

import json
import shutil
from pathlib import Path

from mdat.saved_model import load_model
from mdat.table.names import normalise

MODEL = Path(__file__).parents[1] / "model-v1"
DOTLESS = "Ar\u0131za"


def renamed(tmp_path, **names):
    folder = shutil.copytree(MODEL, tmp_path / "model")
    manifest = json.loads((folder / "model.json").read_text())
    (folder / "model.json").write_text(json.dumps(manifest | names))
    return load_model(folder)


def test_a_saved_model_keeps_two_names_that_a_table_would_merge(tmp_path):
    model = renamed(tmp_path, domains=[DOTLESS, "ARIZA", "cars"], labels=["\u2764", "\u2764\ufe0f"])
    texts = ["it runs fast"] * 2
    labels, found = model.predict(texts, [DOTLESS.lower(), "ariza"])
    before, expected = load_model(MODEL).predict(texts, ["phones", "batteries"])
    assert (found == expected).all() and (found[0] != found[1]).all()
    assert labels == [{"negative": "\u2764", "positive": "\u2764\ufe0f"}[name] for name in before]


def test_a_turkish_domain_is_found_in_capitals(tmp_path):
    found = renamed(tmp_path, domains=[DOTLESS, "b", "c"]).predict(["it runs fast"], "ARIZA")[1]
    assert (found == load_model(MODEL).predict(["it runs fast"], "phones")[1]).all()


def test_the_texts_that_are_hashed_keep_their_letters():
    assert normalise(f"{DOTLESS} İ \u2764\ufe0f") == "ar\u0131za i\u0307 \u2764\ufe0f"
