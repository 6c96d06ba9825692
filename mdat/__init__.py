"""Multi-domain text classification with margin discrepancy.

model = mdat.Classifier().fit(texts, labels, domains=domains)
model.save("model/")
mdat.load("model/").predict(["it runs fast"], domains="phones")
"""

import os
from importlib import import_module

TYPE_CHECKING = False  # type checkers take it as true, and `typing` is slow to import
if TYPE_CHECKING:
    from mdat.recipe.estimator import Classifier
    from mdat.recipe.loaded import load

__all__ = ["Classifier", "load"]
_HOMES = {"Classifier": "mdat.recipe.estimator", "load": "mdat.recipe.loaded"}

# A wheel holds the top-level files and the released names. In a checkout they stay where they are.
if os.path.exists(os.path.join(__path__[0], "checkout.py")):
    _root = os.path.dirname(__path__[0])
    __path__ += [_root, os.path.join(_root, "compat")]


def __getattr__(name: str) -> object:
    """Each is imported on first use, so that `load` never brings scikit-learn."""
    if name not in _HOMES:
        raise AttributeError(f"module 'mdat' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
