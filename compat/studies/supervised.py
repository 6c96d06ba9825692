import sys

from experiments.methods.supervised import *

sys.modules[__name__] = sys.modules["experiments.methods.supervised"]
