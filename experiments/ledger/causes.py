"""What the ledger changes: one thing at a time, and all of them together."""

from experiments.methods import catalogue, man, readings
from experiments.methods.contract import Method

OURS = catalogue.MDAT
BOUNDED = Method("bounded", readings.train, {"bounded": True})
AGREEING = Method("agreeing", readings.train, {"agreeing": True, "schedule": "full ramp"})
MDD_CLOCK = Method("mdd-clock", readings.train, {"schedule": "mdd"})
BATCH_NORM = Method("batch-norm", readings.train, {"normalisation": True})
DENSE_ADAM = Method("dense-adam", settings={"dense_adam": True})
EPOCHS_15 = Method("15-epochs", settings={"epochs": 15})
EPOCHS_30 = Method("30-epochs", settings={"epochs": 30})
EPOCHS_50 = Method("50-epochs", settings={"epochs": 50})
OTHER_FOLDS = Method("other-folds")  # the script, on folds from another permutation
ALL_ROWS = Method("all-rows")  # the script, trained on the sources' development rows too
UNWHITENED = Method("unwhitened", readings.train, {"whitened": False})
HABITS = {"bounded": True, "schedule": "constant", "normalisation": True, "dense_adam": True}
LINEAGE = Method("lineage", readings.train, HABITS | {"epochs": 30})

# The causes together, as MAN's code has them. In adaptation, no source row is held out either.
PROTOCOL = {"averaging": False, "dense_adam": True, "epochs": 30}
JOINT_MDAT = Method("joint-mdat", readings.train, PROTOCOL | {"normalisation": True})
JOINT_ALPHA_0 = Method("joint-alpha-0", readings.train, {**JOINT_MDAT.settings, "alpha": 0.0})
JOINT_MAN = Method("joint-man", man.train, PROTOCOL | man.SETTINGS)  # which always normalises
JOINT_CNN = Method(
    "joint-mdat", readings.train, {"averaging": False, "epochs": 50, "normalisation": True}
)
JOINT = {
    "amazon": [JOINT_MDAT, JOINT_ALPHA_0, JOINT_MAN],
    "msuda": [JOINT_MDAT, JOINT_ALPHA_0, JOINT_MAN],
    "fdu": [JOINT_CNN],
}

# Each one's name in Wu's tables, where it has a published figure.
PUBLISHED_AS = {JOINT_MDAT.name: "mdat", JOINT_MAN.name: "man-nll"}

MLP = [BOUNDED, AGREEING, MDD_CLOCK, BATCH_NORM, DENSE_ADAM, EPOCHS_30, LINEAGE, OTHER_FOLDS]
CAUSES = {
    "amazon": [catalogue.ALPHA_0, *MLP],
    "msuda": [catalogue.ALPHA_0, EPOCHS_15, *MLP, ALL_ROWS, catalogue.MDD, catalogue.CENTROID],
    "fdu": [catalogue.ALPHA_0, BOUNDED, AGREEING, MDD_CLOCK, BATCH_NORM, EPOCHS_50, UNWHITENED],
}
TITLES = {
    BOUNDED.name: "J_D bounded, without logarithms",
    MDD_CLOCK.name: "MDD's warm-up (the default)",
    BATCH_NORM.name: "batch normalisation",
    DENSE_ADAM.name: "dense Adam",
    EPOCHS_15.name: "15 epochs",
    EPOCHS_30.name: "30 epochs",
    EPOCHS_50.name: "50 epochs",
    OTHER_FOLDS.name: "another fold permutation",
    ALL_ROWS.name: "no source rows held out",
    UNWHITENED.name: "word vectors not whitened",
    catalogue.ALPHA_0.name: "alpha 0",
    AGREEING.name: "self-training in place of the game",
    LINEAGE.name: "bounded J_D at full weight, with MAN's settings",
    catalogue.MDD.name: "MDD: the sources against the target",
    catalogue.CENTROID.name: "each domain against the centroid",
}
