"""A snapshot that edits made is the catalog that their result would be, at less cost."""

import tracemalloc

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lastword.data.catalog import ITEM_SCHEMA, Catalog, Item, ItemChange
from lastword.data.filters import Not, Range
from lastword.data.item_edits import ItemPatch
from tests.catalog.changes import CHANGES, stored_catalog

FILTERS = [{"stock": Range(min=1)}, {"title": ["a"]}, {"tags": Not(**{"not": ["a"]})}]


def patched(catalog, **fields):
    return catalog.changed(ItemPatch.model_validate(fields).changes())


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 9), CHANGES), max_size=6))
def test_snapshots_share_indexes_and_each_stays_right(steps):
    """Any snapshot may be changed, an older one too, and all are asked after each change."""
    snapshots = [stored_catalog()]
    for parent, changes in steps:
        earlier = snapshots[min(parent, len(snapshots) - 1)]
        later = earlier.changed(changes)
        snapshots.append(later)
        for snapshot in snapshots:
            fresh = Catalog(snapshot.frame)
            assert (snapshot.ids, snapshot.titles) == (fresh.ids, fresh.titles)
            assert snapshot.texts == fresh.texts
            assert snapshot.rows_of("pqabc").tolist() == fresh.rows_of("pqabc").tolist()
            for conditions in FILTERS:
                assert snapshot.matching(conditions).tolist() == fresh.matching(conditions).tolist()
        old, new = dict(enumerate(earlier.ids)), list(enumerate(later.ids))
        reworded = [r for r, _ in new if r not in old or earlier.titles[r] != later.titles[r]]
        assert later.texts_changed_since(earlier).tolist() == reworded
        assert later.same_texts(earlier) == (not reworded)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(CHANGES, CHANGES)
def test_replicas_agree_however_they_batch_the_changes(first, second):
    at_once = stored_catalog().changed(first + second)
    assert stored_catalog().changed(first).changed(second).frame.equals(at_once.frame)
    assert at_once.ids[:2] == ["p", "q"]


def test_hiding_keeps_the_fields_and_a_put_shows_the_item_again():
    catalog = stored_catalog()
    hidden = catalog.changed([ItemChange("p", None)])
    assert hidden.is_hidden("p") and not catalog.is_hidden("p")
    assert hidden.item("p") == catalog.item("p")
    assert not hidden.changed([ItemChange("p", Item())]).is_hidden("p")


def test_a_patch_changes_only_what_it_names():
    catalog = patched(stored_catalog(), item_id="p", category=["A", "B"], hidden=True)
    catalog = patched(catalog, item_id="p", price=700, tags=None)
    expected = Item(title="a", price=700, stock=1, category="B", categories=["A", "B"])
    assert (catalog.item("p"), catalog.is_hidden("p")) == (expected, True)
    catalog = patched(catalog, item_id="p", category="C", hidden=False)
    assert (catalog.values_of("category", 0), catalog.is_hidden("p")) == ({"c"}, False)
    assert "unknown" not in patched(catalog, item_id="unknown", price=1)


def test_only_hides_and_taken_cuts():
    catalog = stored_catalog()
    narrowed = catalog.only(np.array([False, True]))
    assert narrowed.matching({"title": ["a", "b"]}).tolist() == [False, True]
    assert catalog.matching({"title": ["a", "b"]}).tolist() == [True, True]
    assert narrowed.frame["hidden"].to_list() == [True, False]
    assert narrowed.same_texts(catalog) and narrowed.ids is catalog.ids
    assert catalog.taken(np.array([1])).ids == ["q"]


@pytest.mark.parametrize("fields", [{"price": 3}, {"stock": 0}, {"hidden": True}])
def test_an_edit_of_a_field_copies_nothing_larger_than_masks(fields):
    size, conditions = 50_000, {"stock": Range(min=1), "price": Range(max=5)}
    cells = {"item_id": [*map(str, range(size))], "price": 1.0, "extra": '{"stock": 2}'}
    frame = pl.DataFrame(cells).with_columns(hidden=False)
    catalog = Catalog(pl.concat([pl.DataFrame(schema=ITEM_SCHEMA), frame], how="diagonal"))
    catalog = patched(catalog, item_id="1", stock=3, price=2)
    catalog.check_filter(conditions)
    mask = catalog.matching(conditions)
    tracemalloc.start()
    later = patched(catalog, item_id="7", **fields)
    later_mask = later.matching(conditions)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 4 * size  # a list of the items would take 8 bytes for each
    assert (later_mask is mask) == later_mask[7] == ("price" in fields)
