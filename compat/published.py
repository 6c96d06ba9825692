import sys

from mdat.corpora.published import *

sys.modules[__name__] = sys.modules["mdat.corpora.published"]
