"""Other people's figures, from `cited.toml`."""

import tomllib
from pathlib import Path

_FIGURES = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
PUBLISHED: dict[str, dict[str, float]] = _FIGURES["run"]
CITED: dict[str, dict[str, list[float]]] = _FIGURES["others"]
