import sys

from mdat.runs.trials import *

sys.modules[__name__] = sys.modules["mdat.runs.trials"]
