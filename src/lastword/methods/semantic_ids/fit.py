"""Learns semantic ids by residual k-means."""

import faiss
import numpy as np

from lastword.core.arrays import Floats, Rows
from lastword.core.errors import LastwordError
from lastword.methods.semantic_ids.ids import IdSettings, SemanticIds, nearest

_ITEMS_PER_CODE = 8
_SAMPLE_PER_CODE = 32
_LEAST_CODE_USE = 0.25


def learn_semantic_ids(
    vectors: Floats, order: Rows, settings: IdSettings, seed: int
) -> SemanticIds:
    """Gives every item an id. Among items with the same codes, counters follow `order`."""
    sample = vectors[vectors.any(axis=1)]
    codes = code_count(settings.codes, len(sample))
    seeds = np.random.default_rng(seed).integers(2**31 - 1, size=settings.views).tolist()
    codebooks = np.stack([kmeans_codebooks(sample, settings.levels, codes, s) for s in seeds])
    empty = np.empty((0, settings.views, settings.levels + 1), np.int64)
    return SemanticIds(codebooks, empty).assigned(order, vectors[order])


def learn_mixed_ids(
    vectors: Floats, text_columns: slice, views: int, codes: int, seed: int
) -> SemanticIds:
    """Two codes a view. Every other view sees the text alone, and so groups rare items well."""
    random, codes = np.random.default_rng(seed), code_count(codes, len(vectors))
    codebooks = np.zeros((views, 2, codes, vectors.shape[1]), np.float32)
    for view in range(views):
        columns = text_columns if view % 2 else slice(None)
        sample = vectors[random.permutation(len(vectors))[: _SAMPLE_PER_CODE * codes], columns]
        codebooks[view, ..., columns] = kmeans_codebooks(
            np.ascontiguousarray(sample), 2, codes, view
        )
    empty = np.empty((0, views, 3), np.int64)
    return SemanticIds(codebooks, empty).assigned(np.arange(len(vectors)), vectors)


def checked_code_use(semantic_ids: SemanticIds) -> list[float]:
    """For each level, the share of its codes that items use, in the view that uses fewest."""
    views, levels, codes, _ = semantic_ids.codebooks.shape
    use = [
        min(len(np.unique(semantic_ids.ids[:, view, level])) for view in range(views)) / codes
        for level in range(levels)
    ]
    if min(use) < _LEAST_CODE_USE:
        shares = ", ".join(f"{share:.0%}" for share in use)
        raise LastwordError(
            f"The semantic ids collapsed: their levels use {shares} of {codes} codes, as the "
            "items' vectors hardly differ. Train the retrievers for longer, or lower `codes`."
        )
    return use


def code_count(wanted: int, items: int) -> int:
    return max(1, min(wanted, items // _ITEMS_PER_CODE))


def kmeans_codebooks(vectors: Floats, levels: int, codes: int, seed: int) -> Floats:
    codebooks = []
    for _ in range(levels):
        kmeans = faiss.Kmeans(
            vectors.shape[1], codes, niter=15, seed=seed, min_points_per_centroid=1
        )
        kmeans.train(vectors)
        centroids = np.asarray(kmeans.centroids)
        codebooks.append(centroids)
        vectors = vectors - centroids[nearest(vectors, centroids)]
    return np.stack(codebooks)
