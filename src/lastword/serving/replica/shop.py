"""One dataset version in a replica: its living catalog, and the models loaded against it."""

import socket
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Generic, NamedTuple, Self
from weakref import WeakValueDictionary

from lastword.artifacts.models import Model, ModelStore
from lastword.core.errors import LastwordError
from lastword.data.catalog import Catalog
from lastword.llm.backends import Backends
from lastword.pipeline.loader import ModelLoader
from lastword.serving.replica.model_cache import Built, ModelCache
from lastword.serving.settings import DatasetVersion, ServerSpec
from lastword.serving.state.items import ItemLog, position_of

Source = tuple[ModelStore, Callable[[], Catalog]]
# A gateway and its retrieval stage each have a Shop, and a million items take half a GiB.
_stored_catalogs = WeakValueDictionary[str, Catalog]()


class CatalogView(NamedTuple):
    catalog: Catalog
    position: int
    """How far into the log of changes it is."""


class Shop(Generic[Built]):
    """Rows differ between versions, so a request stays with the one that it began on."""

    def __init__(
        self,
        spec: ServerSpec,
        version: DatasetVersion,
        items: ItemLog,
        build: Callable[[Self, Model], Built],
        idle_seconds: float,
        from_bucket: bool = False,
    ) -> None:
        self.version, self.manifest = version, version.manifest
        self.store, read = (_from_bucket if from_bucket else _from_workspace)(spec, version)
        self.stored_catalog = _stored_catalogs.get(version.id) or read()
        _stored_catalogs[version.id] = self.stored_catalog
        catalog = self.stored_catalog.forked()
        self._base = position_of(self.manifest.lineage.catalog_position)
        self.view = CatalogView(catalog, self._base)
        self.loader = ModelLoader(self.store.workspace, catalog, Backends(spec.llm_servers))
        self.model_cache = ModelCache(
            self.store, self.loader, lambda model: build(self, model), idle_seconds
        )
        self.used = time.monotonic()
        self._items = items
        self._following = threading.Lock()
        self._moved = threading.Condition()

    def sync_catalog(self) -> None:
        with self._following:
            position, changes = self._items.changes(self.view.position, self._base)
            if position > self.view.position:
                self.loader.follow(self.view.catalog.changed(changes))
                with self._moved:
                    self.view = CatalogView(self.loader.catalog, position)
                    self._moved.notify_all()

    def wait_for(self, position: int, seconds: float) -> bool:
        with self._moved:
            return self._moved.wait_for(lambda: self.view.position >= position, seconds)


def _from_workspace(spec: ServerSpec, version: DatasetVersion) -> Source:
    dataset = spec.dataset(version)
    if not dataset.folder.is_dir():
        raise LastwordError(
            f"The node {socket.gethostname()} can't see the workspace {spec.workspace.root}. "
            "Mount it at that path on every node, or give --artifacts."
        )
    return ModelStore(spec.workspace, spec.name), lambda: dataset.catalog


def _from_bucket(spec: ServerSpec, version: DatasetVersion) -> Source:
    from lastword.artifacts.shipping import FetchingStore, NodeCache

    cache = NodeCache(spec.options.artifacts or "")
    read = partial(cache.catalog, version.catalog_checksum, version.manifest)
    return FetchingStore(cache, spec.name), read
