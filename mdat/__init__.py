"""Multi-domain text classification with margin discrepancy.

model = mdat.Classifier().fit(texts, labels, domains=domains)
model.save("model/")
mdat.load("model/").predict(["it runs fast"], domains="phones")
"""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mdat.model.classifier import Classifier
    from mdat.model.loaded import load

__version__ = "0.1.0"
__all__ = ["Classifier", "load"]
_HOMES = {"Classifier": "mdat.model.classifier", "load": "mdat.model.loaded"}

# A wheel holds the top-level files, so `losses.py` is `mdat.losses`. A checkout has them one up.
if not Path(__file__).with_name("losses.py").exists():
    __path__.append(str(Path(__file__).parents[1]))


def __getattr__(name: str) -> object:
    """Each is imported on first use: `load` needs no scikit-learn, and the scripts need neither."""
    if name not in _HOMES:
        raise AttributeError(f"module 'mdat' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
