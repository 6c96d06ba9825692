"""`load_model`: the model that `mdat.load` wraps, which labels text."""

from mdat.estimator.backends import load_model as load_model
from mdat.format2.models import Model as Model  # type: ignore[import-not-found]
from mdat.model.folder import FORMAT as FORMAT
from mdat.model.folder import MANIFEST as MANIFEST
