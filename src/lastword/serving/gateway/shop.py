"""A gateway's side of a dataset version: its users' events and live counts, and when to move on."""

import logging
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from lastword.artifacts.models import Model, ModelStore
from lastword.core.errors import LastwordError
from lastword.data.counts import Counts
from lastword.data.dataset import open_dataset
from lastword.data.event_table import EventTable
from lastword.data.live_events import LoggedCounts
from lastword.data.values import Candidates
from lastword.experiments.config import ConfigVersion, LiveConfig
from lastword.serving.background import repeat
from lastword.serving.gateway.workspace_access import WorkspaceAccess
from lastword.serving.replica.model_cache import Built, ModelKey
from lastword.serving.replica.shop import CatalogView, Shop
from lastword.serving.replica.stages import Stage
from lastword.serving.replica.state import ReplicaState
from lastword.serving.settings import DatasetVersion, ServerSpec
from lastword.serving.state import streams

log = logging.getLogger(__name__)

_FOLD_SECONDS = 0.5


class GatewayShop(Shop[Built]):
    def __init__(
        self,
        spec: ServerSpec,
        version: DatasetVersion,
        state: ReplicaState[Built],
        access: WorkspaceAccess,
        build: Callable[["GatewayShop[Built]", Model], Built],
        idle_seconds: float,
    ) -> None:
        from_bucket = spec.options.spread and spec.options.artifacts is not None
        super().__init__(spec, version, state.items, build, idle_seconds, from_bucket)
        self._spec, self._state, self._access = spec, state, access
        self._read_log = partial(access.frame, streams.logged_after)
        self._folding = threading.Lock()
        self._snapshot: tuple[Counts | None, str | None] = None, None
        self._erasures = state.versions.erasures()
        self._read_events()

    def snapshot(self) -> tuple[CatalogView, Counts | None, str | None]:
        """The catalog, counts that are as long, and the stream id of their last event."""
        (counts, position), view = self._snapshot, self.view
        return view, None if counts is None else counts.sized(len(view.catalog)), position

    def catch_up(self) -> None:
        """Takes in every event and edit that has been acknowledged."""
        with self._folding:
            self._fold(self._counts)

    def follow_events(self) -> None:
        if (erasures := self._state.versions.erasures()) != self._erasures:
            self._read_events()
            self._erasures = erasures
        elif self._counts is not None:
            self.catch_up()

    def _read_events(self) -> None:
        self.dataset = self._access.dataset(self.version)
        """For users' attributes. Its events are never read, and so not held twice."""
        dataset = self.dataset.with_catalog(self.stored_catalog)
        counts = LoggedCounts(dataset) if self.manifest.protocol == "temporal" else None
        self.table = EventTable(dataset)
        with self._folding:
            self._fold(counts, from_log=True)
            self._counts = counts

    def _fold(self, counts: LoggedCounts | None, from_log: bool = False) -> None:
        if counts is None:
            return self.sync_catalog()
        client, name = self._state.redis, self._spec.name
        events, end = streams.events_after(client, name, self._read_log, counts.position, from_log)
        self.sync_catalog()  # after the events, so that it has every item that they brought
        catalog = self.view.catalog
        if events is not None:
            counts.add(events, catalog)
        counts.position = end  # which is later if the last events were erased
        self._snapshot = counts.snapshot(len(catalog)), counts.position


class GatewayState(ReplicaState[Built]):
    """Gateways choose the dataset version, and the other replicas follow."""

    shop: GatewayShop[Built]

    def __init__(
        self,
        spec: ServerSpec,
        access: WorkspaceAccess,
        build: Callable[[GatewayShop[Built], Model], Built],
        idle_seconds: float,
        own_stage: Stage[Candidates] | None,
    ) -> None:
        self._build_served, self._own_stage, self._access = build, own_stage, access
        super().__init__(spec, build, idle_seconds)  # type: ignore[arg-type]

    def start(self) -> None:
        super().start()
        repeat(lambda: self.shop.follow_events(), _FOLD_SECONDS, "Following the events")

    def shop_for(self, config: LiveConfig, served: DatasetVersion) -> GatewayShop[Built]:
        shop = self.open(self._access.run(_version_for, config, served))
        assert isinstance(shop, GatewayShop)
        return shop

    def _new_shop(self, version: DatasetVersion) -> Shop[Built]:
        options = self._access, self._build_served, self._idle_seconds
        return GatewayShop(self._spec, version, self, *options)

    def _switch(self, recent: Sequence[ConfigVersion], version: DatasetVersion) -> None:
        shop = self.shop_for(recent[-1].config, version)
        if self._own_stage:
            self._own_stage.load(shop.version, map(ModelKey.of, recent[-1].config.model_refs))
        shop.catch_up()
        super()._switch(recent, shop.version)
        if shop.version.id != version.id:
            self.versions.set(shop.version)
            log.warning("Now serving dataset version %s.", shop.manifest.fingerprint)


def _version_for(spec: ServerSpec, config: LiveConfig, served: DatasetVersion) -> DatasetVersion:
    """The newest of the served version and those that the config's models learned from."""
    store, versions = ModelStore(spec.workspace, spec.name), [served]
    for model_ref in config.model_refs:
        with suppress(LastwordError):  # a pruned version is an old one
            fingerprint = store.get(*ModelKey.of(model_ref)).dataset_fingerprint
            dataset = open_dataset(spec.workspace, spec.name, fingerprint)
            versions.append(DatasetVersion(manifest=dataset.manifest))
    newest = max(versions, key=lambda version: version.recency)
    if newest.id == served.id:
        return served
    if url := spec.options.artifacts:
        from lastword.artifacts.bucket import Bucket
        from lastword.artifacts.shipping import send_catalog

        checksum = send_catalog(Bucket(url), spec.dataset(newest))
        return DatasetVersion(manifest=newest.manifest, catalog_checksum=checksum)
    return newest
