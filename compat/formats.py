import sys

from mdat.corpora.formats import *

sys.modules[__name__] = sys.modules["mdat.corpora.formats"]
