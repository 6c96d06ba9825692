"""Every method that the studies compare."""

from functools import partial

from experiments.methods import dann, l1, linear, man, mdd, supervised
from experiments.methods.contract import Method

MDAT = Method("mdat")
ALPHA_0 = Method("alpha-0", settings={"alpha": 0.0})
CENTROID = Method("mdat-centroid", settings={"discrepancy": "centroid"})
NO_RAMP = Method("mdat-no-ramp", settings={"ramp": False})
DENSE_ADAM = Method("mdat-dense-adam", settings={"dense_adam": True})
L1 = Method("mdat-l1", l1.train)
MAN_NLL = Method("man-nll", man.train, man.SETTINGS)
MAN_L2 = Method("man-l2", partial(man.train, l2=True), man.SETTINGS)
LINEAR = Method("linear", linear.tf_idf)
MSDA = Method("msda", linear.msda, linear.MSDA)
PER_DOMAIN = Method("per-domain", partial(supervised.train, per_domain=True))
POOLED = Method("pooled", supervised.train)
SOURCE_ONLY = Method("source-only", supervised.train)  # adaptation's name for the pooled network
DANN = Method("dann", dann.train_dann)
MDAN = Method("mdan", dann.train_mdan, dann.MDAN)
MDD = Method("mdd", mdd.train)
