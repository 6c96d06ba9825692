from mdat.files.reader import DELIMITERS as DELIMITERS
from mdat.files.reader import HEAD as HEAD
from mdat.files.tables import *
