"""Item edits that share a write, on a real Redis. No Ray runs here."""

import asyncio

import pytest
from redis import ConnectionError as RedisDown

from lastword.data.catalog import ItemChange
from lastword.data.dataset import open_dataset
from lastword.serving.gateway.catalog_writer import CatalogWriter
from lastword.serving.replica.state import ReplicaState
from lastword.serving.settings import DatasetVersion, Keys, ServerOptions, ServerSpec


@pytest.fixture
def state(trained_shop, redis, tmp_path):
    manifest = open_dataset(trained_shop, "shop").manifest
    version = DatasetVersion(manifest=manifest, catalog_checksum="")
    spec = ServerSpec(trained_shop, version, tmp_path, redis.url, ServerOptions(), Keys())
    return ReplicaState(spec, lambda shop, model: shop.loader.retrieval(model), 60)


def hiding(catalog, row):
    return [ItemChange(catalog.ids[row], None)]


def hidden_rows(state):
    return (~state.view.catalog.visible).nonzero()[0].tolist()


def test_a_failed_write_fails_each_of_its_callers_and_no_later_one(state, catalog, monkeypatch):
    def refuse(changes):
        raise RedisDown

    async def edit():
        writer = CatalogWriter(state)
        with monkeypatch.context() as patch:
            patch.setattr(state.items, "append", refuse)
            edits = [writer.change(hiding(catalog, row)) for row in (0, 1)]
            failures = await asyncio.gather(*edits, return_exceptions=True)
        await writer.change(hiding(catalog, 2))
        return failures

    assert [type(failure) for failure in asyncio.run(edit())] == [RedisDown, RedisDown]
    assert hidden_rows(state) == [2]


def test_a_caller_that_leaves_holds_up_no_other(state, catalog):
    async def edit():
        writer = CatalogWriter(state)
        leaving, staying = (
            asyncio.create_task(writer.change(hiding(catalog, row))) for row in (0, 1)
        )
        await asyncio.sleep(0)
        leaving.cancel()
        await asyncio.wait_for(staying, 30)

    asyncio.run(edit())
    assert 1 in hidden_rows(state)
