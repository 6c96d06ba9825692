from mdat.runs.figures import *
