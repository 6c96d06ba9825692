import sys

from mdat.runs.jobs import *

sys.modules[__name__] = sys.modules["mdat.runs.jobs"]
