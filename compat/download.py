import sys

from mdat.corpora.download import *

sys.modules[__name__] = sys.modules["mdat.corpora.download"]
