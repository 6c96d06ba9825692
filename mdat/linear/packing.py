"""Between the weights that training works on, and the compact ones that a model keeps."""

import numpy as np
from scipy import sparse

from mdat.linear.blended import Blended
from mdat.linear.calibration import NEVER, UNCALIBRATED, Calibration
from mdat.linear.sample import ENCODED, NGRAMS, Expert, Sample
from mdat.linear.scorer import Linear, SparseWeights
from mdat.linear.settings import Recipe

SMALLEST = 0.01  # weight that is kept; it moves the odds by 1% at most


def compact(blended: Blended, sample: Sample, recipe: Recipe) -> Linear:
    """Keeps the weights that move the scores most: the large ones, of common n-grams."""
    slots, parts, most = len(blended.private), [], recipe.weights
    experts = [expert.ngrams for expert in (blended.shared, *blended.private[1:])]
    if sample.classes == 2 and not sample.several:  # only the difference matters
        experts = [sparse.csr_array(np.array([[0, 0], [-1, 1]], "f")) @ each for each in experts]
    sizes, least = [np.abs(each.data) for each in experts], SMALLEST
    if sum(np.count_nonzero(size >= SMALLEST) for size in sizes) > most:
        use = sample.some(recipe).ngrams.power(2).sum(0) ** 0.25
        for size, each in zip(sizes, experts, strict=True):
            size[size < SMALLEST] = 0
            size *= use.take(each.indices)
        every = np.concatenate(sizes)
        every.partition(-most - 1)
        least = np.nextafter(every[-most - 1], np.float32(np.inf))
    for slot, (size, each) in enumerate(zip(sizes, experts, strict=True)):
        kept = np.flatnonzero(size >= least)
        classes = np.searchsorted(each.indptr, kept, "right") - 1
        parts.append((each.indices[kept].astype(np.int64) * slots + slot, classes, each.data[kept]))
    keys, classes, values = map(np.concatenate, zip(*parts, strict=True))
    own, none = keys % slots > 0, np.zeros((sample.classes, 0))
    bias = np.outer(blended.sharing, blended.shared.bias) + [e.bias for e in blended.private]
    return Linear(
        shared=SparseWeights.of(keys[~own] // slots, classes[~own], values[~own]),
        private=SparseWeights.of(keys[own], classes[own], values[own]),
        shared_encoded=blended.shared.weights.get(ENCODED, none).astype(np.float32),
        private_encoded=np.array([e.weights.get(ENCODED, none) for e in blended.private], "f"),
        sharing=blended.sharing.astype(np.float32),
        bias=bias.astype(np.float32),
        calibration=np.array([blended.calibration.get(s, UNCALIBRATED) for s in range(slots)], "f"),
    )


def unpack(linear: Linear, slots: list[int], places: np.ndarray, sample: Sample) -> Blended:
    """These slots of `linear`, with its features at `places`, and room for `sample`'s classes."""
    count, known = linear.bias.shape
    zero, added = Expert.zero(sample), (0, sample.classes - known)

    def expert(
        features: np.ndarray, classes: np.ndarray, values: np.ndarray, encoded: np.ndarray
    ) -> Expert:
        cells = classes.astype(np.int32), places[features].astype(np.int32)
        ngrams = sparse.csr_array((values.astype("f"), cells), zero.ngrams.shape)
        blocks = {NGRAMS: ngrams, ENCODED: np.pad(encoded, (added, (0, 0)))}
        return Expert({name: blocks[name] for name in sample.features}, zero.bias)

    kept = linear.shared
    shared = expert(kept.keys.repeat(kept.sizes), kept.classes, kept.values, linear.shared_encoded)
    kept, private = linear.private, []
    features, owners = np.divmod(kept.keys.astype(np.int64).repeat(kept.sizes), count)
    for slot in slots:
        own, encoded = np.flatnonzero(owners == slot), linear.private_encoded[slot]
        bias = np.pad(linear.bias[slot].astype(float), added, constant_values=NEVER)
        weights = expert(features[own], kept.classes[own], kept.values[own], encoded)
        private.append(weights.with_bias(bias))
    blended = Blended(shared, private, linear.sharing[slots].astype(float))
    if linear.calibration is not None:
        blended.calibration = {n: Calibration(*linear.calibration[s]) for n, s in enumerate(slots)}
    return blended
