import shutil

import numpy as np
import polars as pl
import psutil
import pytest

from lastword.artifacts import part_files
from lastword.artifacts.models import ModelStore
from lastword.artifacts.part_files import PartContent, PartManifest, StoredPart
from lastword.core.arrays import NO_ROWS, unit_length
from lastword.core.workspace import Workspace
from lastword.data.allowed import Allowed
from lastword.data.catalog import Catalog, ItemChange
from lastword.data.dataset import open_dataset
from lastword.data.splits import LeaveOneOut
from lastword.data.values import Context
from lastword.pipeline.loader import ModelLoader
from lastword.search import large_index
from lastword.search.large_index import LARGE_CATALOG, LargeIndex, open_index
from tests.queries import of_rows

RANDOM = np.random.default_rng(0)
VECTORS = unit_length(RANDOM.normal(size=(LARGE_CATALOG, 12)))
VECTORS[:5] = 0
QUERIES = unit_length(RANDOM.normal(size=(30, 12)))


@pytest.fixture(scope="module")
def opened(tmp_path_factory):
    """Opens the one part's index again, and says which rows' vectors that had to ask for."""
    ids = [str(row) for row in range(LARGE_CATALOG)]
    catalog = Catalog(pl.DataFrame({"item_id": ids, "title": "", "hidden": False}))
    workspace = Workspace(tmp_path_factory.mktemp("large"))
    manifest = PartManifest(method="text", settings={}, needs={})
    stored = StoredPart.save(workspace, manifest, PartContent({}, ids))

    def opened(stamps=np.zeros(LARGE_CATALOG, np.int64)):  # noqa: B008
        asked = []

        def vectors_of(rows):
            asked.extend(rows.tolist())
            return VECTORS[rows]

        return open_index(stored, catalog, stamps, vectors_of, VECTORS.__getitem__), asked

    opened()
    opened.cache = stored.index_cache
    return opened


def found(index, queries, mask, depth=100):
    allowed = [Allowed(mask, NO_ROWS)] * len(queries)
    return index.search(queries, allowed, [depth] * len(queries))


@pytest.mark.parametrize("share", [1.0, 0.999, 0.5, 0.12, 0.01, 0.0001, 0.0])
def test_nearly_all_of_the_best_are_found_under_any_filter(opened, share):
    index, _ = opened()
    assert isinstance(index, LargeIndex)
    mask = np.random.default_rng(1).random(LARGE_CATALOG) < share
    permitted = np.flatnonzero(mask & VECTORS.any(axis=1))
    hits = []
    for query, rows in zip(QUERIES, found(index, QUERIES, mask), strict=True):
        best = permitted[np.argsort(-VECTORS[permitted] @ query)[:100]]
        assert len(rows) == len(best) and np.isin(rows, permitted).all()
        assert (np.diff(VECTORS[rows] @ query) <= 1e-6).all()
        hits += np.isin(best, rows).tolist()
    assert sum(hits) >= 0.95 * len(hits)


def test_a_filter_that_leaves_only_far_items_still_fills_the_list(opened):
    mask = VECTORS @ QUERIES[0] < -0.2
    assert len(found(opened()[0], QUERIES[:1], mask)[0]) == 100


@pytest.mark.parametrize("new_row", [LARGE_CATALOG, 2 * LARGE_CATALOG])
def test_a_change_shows_in_the_new_index_alone(opened, new_row):
    before, _ = opened()
    everything = np.ones(LARGE_CATALOG, bool)
    first = found(before, QUERIES[:1], everything)[0][0]
    after = before.changed(np.array([new_row, 9]), QUERIES[:2])
    after = after.changed(np.array([first, 9]), np.stack([-QUERIES[0], QUERIES[2]]))

    lists = found(after, QUERIES[:3], np.ones(new_row + 1, bool))
    assert (lists[0][0], lists[2][0]) == (new_row, 9)
    assert first not in lists[0] and 9 not in lists[1][:1]
    for index in (before, opened()[0]):
        assert found(index, QUERIES[:1], everything)[0][0] == first


def test_it_is_built_once_and_mapped_and_outlives_its_files(opened):
    stamps = np.zeros(LARGE_CATALOG, np.int64)
    stamps[17] = 1
    index, asked = opened(stamps)
    assert asked == [17]
    if psutil.LINUX:
        mapped = {area.path.rpartition("/")[2] for area in psutil.Process().memory_maps()}
        assert {"vectors.f32", "clusters.faiss"} <= mapped

    (path,) = opened.cache.glob("*/known.npy")
    path.write_bytes(b"damaged")
    assert len(opened()[1]) == LARGE_CATALOG
    assert opened()[1] == []

    aside = opened.cache.rename(opened.cache.with_name("aside"))
    changed = index.changed(np.array([9]), QUERIES[:1])
    assert found(changed, QUERIES[:1], np.ones(LARGE_CATALOG, bool))[0][0] == 9
    shutil.move(aside, opened.cache)


def test_a_model_ranks_alike_on_mapped_files_and_takes_in_a_new_item(shop, monkeypatch):
    dataset, model = open_dataset(shop, "shop"), ModelStore(shop, "shop").get("semantic-lm")
    catalog = dataset.catalog
    queries = [of_rows(history) for history in LeaveOneOut(dataset).cases("valid").histories[:30]]
    copied = ItemChange("new", catalog.item(catalog.ids[queries[0].history.rows[-1]]))
    later = catalog.changed([copied])

    def lists():
        loader = ModelLoader(shop, catalog)
        pipeline = loader.pipeline(model)
        slates = pipeline.recommend(Context(catalog), queries)
        loader.follow(later)
        pools = pipeline.retrieval.pool(Context(later), queries[:1])
        assert len(catalog) in pools[0][0]
        return [
            slate.rows.tolist() for slate in slates + pipeline.recommend(Context(later), queries)
        ]

    expected = lists()
    monkeypatch.setattr(large_index, "LARGE_CATALOG", 1)
    monkeypatch.setattr(part_files, "_MAPPED_BYTES", 0)
    assert lists() == expected
    assert len(list(shop.root.glob("caches/indexes/*/clusters.faiss"))) == 4
