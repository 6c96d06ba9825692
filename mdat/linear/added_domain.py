"""A domain's first labels: experts are fitted to them alone, and join what the model knew."""

import numpy as np

from mdat.linear.blend import log_shares, regress
from mdat.linear.blended import Blended, fit_sum
from mdat.linear.calibration import NEVER, UNCALIBRATED, factors, learn_calibration
from mdat.linear.correct import open_classes
from mdat.linear.experts import expert_names
from mdat.linear.folds import assign_folds, fold_scores
from mdat.linear.sample import Sample
from mdat.linear.settings import Recipe


def add_domain(blended: Blended, slot: int, rows: Sample, recipe: Recipe) -> None:
    """Changes the slot's weights. Cross-validation on the rows sets how much each part counts."""
    met, known = rows.sizes() > 0, blended.private[slot].bias > NEVER / 2
    related = (met & known).any()  # a domain with none of the old classes is given none
    classes = met | known if related else met
    blended.private[slot] += open_classes(blended.of_slot(slot), met)
    old = blended.of_slot(slot).scores(rows)[:, classes]
    calibration = blended.calibration.get(slot, UNCALIBRATED)
    scale = float(np.median(factors(old, calibration))) if related else 0

    folds, machines = (
        assign_folds(rows, np.arange(len(rows)), recipe),
        (recipe.shared, recipe.private),
    )
    own = [fold_scores(rows, folds, m, recipe, lambda _: None)[:, classes] for m in machines]
    prior = log_shares(rows.sizes())
    terms = np.dstack([scale * old, *own, np.broadcast_to(prior[classes], old.shape)]).astype("f")
    truth, pull = np.cumsum(classes)[rows.labels] - 1, recipe.updating.pull
    pulls = np.append(recipe.updating.old_pull, np.full(terms.shape[2] - 1, pull))
    weights = regress(truth, rows.weights, terms, 0, pulls, first=1)
    of_old, *of_experts, of_prior = weights

    mixed = blended.private[slot] * (scale * of_old)
    for machine, part in zip(machines, np.split(np.array(of_experts), 2), strict=True):
        mixed += fit_sum(
            rows, machine, dict(zip(expert_names(rows, recipe), part, strict=True)), recipe
        )
    blended.private[slot] = mixed.with_bias(np.where(classes, mixed.bias + of_prior * prior, NEVER))
    blended.sharing[slot] *= scale * of_old
    blended.calibration[slot] = learn_calibration(terms @ weights, truth, rows.weights, pull)
