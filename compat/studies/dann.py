import sys

from experiments.methods.dann import *

sys.modules[__name__] = sys.modules["experiments.methods.dann"]
