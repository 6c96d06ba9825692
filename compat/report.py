import sys

from mdat.runs.report import *

sys.modules[__name__] = sys.modules["mdat.runs.report"]
