import sys

from mdat.corpora.generated import *

sys.modules[__name__] = sys.modules["mdat.corpora.generated"]
