from losses import *
from losses import _log_agreement as _log_agreement
from losses import _sum_of_means as _sum_of_means
