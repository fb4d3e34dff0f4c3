"""A start for id vectors, in which items that share users are already near each other."""

import numpy as np
from scipy import linalg, sparse

from lastword.core.arrays import Floats, unit_length
from lastword.data.splits import Sequences

# Added to the counts, so that no small clique takes a direction for itself.
_USER_PRIOR, _ITEM_PRIOR = 2, 10
_STEPS_BETWEEN_BASES = 4


def spectral_vectors(events: Sequences, items: int, width: int, steps: int, seed: int) -> Floats:
    """Random vectors, averaged over each item's users' items again and again. Of unit length.

    That is subspace iteration on the normalised matrix of users by items, stopped early.
    """
    ones = np.ones(len(events.rows), np.float32)
    taken = sparse.csr_array((ones, events.rows, events.offsets), (len(events), items), copy=True)
    by_user = sparse.diags_array((taken.sum(axis=1) + _USER_PRIOR) ** -0.5)
    by_item = sparse.diags_array((taken.sum(axis=0) + _ITEM_PRIOR) ** -0.5)
    taken = (by_user @ taken @ by_item).astype(np.float32).tocsr()
    takers = taken.T.tocsr()
    vectors = np.random.default_rng(seed).standard_normal((items, width), np.float32)
    for step in range(1, steps + 1):
        vectors = takers @ (taken @ vectors)
        if step % _STEPS_BETWEEN_BASES == 0 or step == steps:
            # The ridge leaves out the directions that a small catalog has no room for.
            variances, axes = linalg.eigh((vectors.T @ vectors).astype(np.float64))
            scales = (np.maximum(variances, 0) + 1e-4 * variances[-1]) ** -0.5
            vectors = vectors @ ((axes * scales) @ axes.T).astype(np.float32)
    return unit_length(vectors)
