import sys

from mdat.corpora.vectors import *

sys.modules[__name__] = sys.modules["mdat.corpora.vectors"]
