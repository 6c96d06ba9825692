import sys

from experiments.profiling.measured import *

sys.modules[__name__] = sys.modules["experiments.profiling.measured"]
