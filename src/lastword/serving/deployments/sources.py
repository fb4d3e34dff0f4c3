"""Where a replica's catalog and models come from."""

import socket
from typing import NamedTuple

from lastword.recommender.artifacts.models import ModelStore
from lastword.recommender.data.catalog import Catalog
from lastword.recommender.errors import LastwordError
from lastword.serving.settings import Wiring


class Source(NamedTuple):
    store: ModelStore
    catalog: Catalog


def from_workspace(wiring: Wiring) -> Source:
    if not wiring.snapshot.is_dir():
        raise LastwordError(
            f"The node {socket.gethostname()} can't see the workspace {wiring.workspace.root}. "
            "Mount it at that path on every node, or give --artifacts."
        )
    return Source(ModelStore(wiring.workspace, wiring.name), wiring.dataset().catalog)


def for_stage(wiring: Wiring) -> Source:
    if wiring.options.artifacts is None:
        return from_workspace(wiring)
    from lastword.recommender.artifacts.shipping import FetchingStore, NodeCache

    cache = NodeCache(wiring.options.artifacts)
    catalog = cache.catalog(wiring.catalog_checksum, wiring.manifest)
    return Source(FetchingStore(cache, wiring.name), catalog)
