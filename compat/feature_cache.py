import sys

from mdat.pretrained.feature_cache import *

sys.modules[__name__] = sys.modules["mdat.pretrained.feature_cache"]
