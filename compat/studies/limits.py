import sys

from experiments.profiling.limits import *

sys.modules[__name__] = sys.modules["experiments.profiling.limits"]
