import sys

from experiments.profiling.timing import *

sys.modules[__name__] = sys.modules["experiments.profiling.timing"]
