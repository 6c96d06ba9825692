from mdat.files.cells import NUMBER as NUMBER
from mdat.files.output import *
