"""Spreads a replay's batches over the Ray cluster that this process has joined."""

import logging
import socket
from collections.abc import Iterator, Sequence
from functools import cached_property

from lastword.artifacts.bucket import Bucket
from lastword.artifacts.models import Model
from lastword.artifacts.shipping import NodeCache, send_catalog, send_parts
from lastword.core.errors import InputError, LastwordError
from lastword.data.dataset import Dataset
from lastword.data.values import Context
from lastword.llm.backends import Backends, Servers
from lastword.llm.cache import AnswerCache
from lastword.offline_eval.accumulator import Batch, BatchRunner, Gathered
from lastword.offline_eval.ray_workers import RayWorkers
from lastword.offline_eval.replay import Replayer, use_replay_threads
from lastword.pipeline.loader import ModelLoader

log = logging.getLogger(__name__)

_FAILURE = (
    "A replay worker failed ({}). Check that every node has this version of Lastword, with its "
    "`cluster` extra."
)


class RayData:
    def __init__(self, replayer: Replayer, workers: int | None, artifacts: str | None) -> None:
        self._replayer = replayer
        self._workers = RayWorkers("replay", workers, _FAILURE)
        self._artifacts = artifacts

    def __call__(self, model: Model, batches: Sequence[Batch]) -> Iterator[Gathered]:
        """In the batches' order."""
        workers = min(self._workers.most, len(batches))
        log.info("Spreading %s batches over up to %s workers.", len(batches), workers)
        work = _NodeReplay(self._replayer, model, self._artifacts)
        for outcome in self._workers.map(work, batches):
            if isinstance(outcome, LastwordError):
                raise outcome
            yield outcome


class _NodeReplay:
    """Made here, and sent to the workers. Each loads the model at its first batch."""

    def __init__(self, replayer: Replayer, model: Model, artifacts: str | None) -> None:
        self._model, self._artifacts, self._skip_misses = model, artifacts, replayer.skip_misses
        self._workspace, self._servers = replayer.workspace, Servers.from_environment()
        self._folder, self._manifest = replayer.dataset.folder, replayer.dataset.manifest
        if artifacts:
            bucket = Bucket(artifacts)
            self._checksum = send_catalog(bucket, replayer.dataset)
            send_parts(bucket, replayer.workspace, model)

    def __call__(self, batch: Batch) -> Gathered | LastwordError:
        """An error is returned, as Ray would wrap it if it were raised."""
        try:
            return self._runner(batch)
        except LastwordError as error:
            return (InputError if isinstance(error, InputError) else LastwordError)(str(error))

    @cached_property
    def _runner(self) -> BatchRunner:
        workspace = self._workspace
        if self._artifacts:
            node = NodeCache(self._artifacts)
            node.fetch_parts(self._model)
            workspace, catalog = node.workspace, node.catalog(self._checksum, self._manifest)
        elif self._folder.is_dir():
            catalog = Dataset(self._folder, self._manifest).catalog
        else:
            raise InputError(
                f"The node {socket.gethostname()} can't see the workspace {workspace.root}. "
                "Mount it at that path on every node, or give --artifacts."
            )
        use_replay_threads()
        cache = AnswerCache(workspace.answer_cache)
        loader = ModelLoader(workspace, catalog, Backends(self._servers, cache))
        return BatchRunner(loader.pipeline(self._model), Context(catalog), cache, self._skip_misses)
