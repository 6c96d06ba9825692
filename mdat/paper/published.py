"""The cited figures that the commands print beside ours."""

import tomllib
from pathlib import Path

_CITED = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
PAPER: dict[str, dict[str, float]] = _CITED["mdat"]
SLIDES: dict[str, float] = _CITED["mdd"]
HOME_SLIDES: dict[str, float] = _CITED["mdd-home"]
