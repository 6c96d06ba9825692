import sys

from mdat.network.ngrams import *

sys.modules[__name__] = sys.modules["mdat.network.ngrams"]
