"""The models that a gateway serves: finding them, and loading them on every replica."""

import asyncio
from dataclasses import replace

from lastword.artifacts.models import Model, ModelStore
from lastword.core.errors import ArtifactError, InputError
from lastword.data.history import History
from lastword.data.values import Candidates, Context, Failure, Query, Ranking
from lastword.experiments.config import ConfigVersion, LiveConfig
from lastword.experiments.releases import model_to_serve
from lastword.serving.gateway.batching import Batcher
from lastword.serving.gateway.metrics import Metrics
from lastword.serving.gateway.shop import GatewayShop, GatewayState
from lastword.serving.gateway.stages import Queued, RemoteStage, ServedModel, queue_for
from lastword.serving.gateway.workspace_access import WorkspaceAccess
from lastword.serving.replica.model_cache import ModelKey
from lastword.serving.replica.stages import Batch, Job, Result, Stage
from lastword.serving.settings import STAGES, ServerSpec
from lastword.serving.state.connection import Unavailable

Shop = GatewayShop[ServedModel]

_IDLE_SECONDS = 600
_WARM_SECONDS = 600


class Models:
    def __init__(
        self,
        spec: ServerSpec,
        access: WorkspaceAccess,
        retrieval: Stage[Candidates] | RemoteStage[Candidates],
        lm: RemoteStage[Ranking | None],
        metrics: Metrics,
    ) -> None:
        own_stage = retrieval if isinstance(retrieval, Stage) else None
        self.state = GatewayState(spec, access, self._served, _IDLE_SECONDS, own_stage)
        self._access = access
        self._artifacts, self._spread = spec.options.artifacts, spec.options.spread
        self._lanes = {stage: spec.options.replicas(stage).least for stage in STAGES}
        self._scaling = [stage for stage in STAGES if spec.options.replicas(stage).scales]
        self._retrieval, self._lm = retrieval, lm
        self._metrics = metrics
        self._warming: dict[tuple[str, ModelKey], asyncio.Task[ServedModel]] = {}
        self._ready: set[tuple[str, ModelKey]] = set()

    @property
    def live(self) -> ConfigVersion:
        assert self.state.live is not None, "a gateway serves only once it has read a config"
        return self.state.live

    async def named(self, variant: str, version: str | None) -> ModelKey:
        """With no version: the one that the live config uses, else the newest."""
        for model_ref in self.live.config.model_refs:
            if model_ref.variant == variant and version in (None, model_ref.model_version):
                return ModelKey.of(model_ref)
        try:
            return await self._access.ask(_key_to_serve, variant, version)
        except ArtifactError as error:
            raise InputError(str(error)) from error

    def at_hand(self, key: ModelKey) -> ServedModel | None:
        """The model, if every replica has it."""
        shop = self.state.shop
        served, name = shop.model_cache.peek(key), (shop.version.id, key)
        if served is None:
            self._ready.discard(name)
        return served if name in self._ready or key in shop.model_cache.pinned else None

    async def load(self, key: ModelKey, shop: Shop | None = None) -> ServedModel:
        """Only here. The stages may have yet to load it."""
        models = (shop or self.state.shop).model_cache
        if served := models.peek(key):
            return served
        if self._artifacts and self._spread and key not in models.pinned:
            await self._access.ask(_ship, self._artifacts, key)
        try:
            return await asyncio.to_thread(models.load, key)
        except ArtifactError as error:
            raise InputError(str(error)) from error

    async def warm(self, key: ModelKey, shop: Shop | None = None) -> ServedModel:
        """Loads and runs the model on every replica. That goes on if the caller gives up."""
        shop = shop or self.state.shop
        if (name := (shop.version.id, key)) not in self._warming:
            self._warming[name] = asyncio.create_task(self._warm(key, shop))
            self._warming[name].add_done_callback(lambda _: self._warming.pop(name))
        return await asyncio.shield(self._warming[name])

    async def prepare(self, config: LiveConfig) -> Shop:
        """Readies a config's models on the dataset version that it would be served on."""
        try:
            shop = await asyncio.to_thread(self.state.shop_for, config, self.state.shop.version)
        except ArtifactError as error:
            raise InputError(str(error)) from error
        for key in dict.fromkeys(map(ModelKey.of, config.model_refs)):
            # Pinned models are on every replica, so weights can change even while one is down.
            if key not in shop.model_cache.pinned or shop.model_cache.peek(key) is None:
                await self.warm(key, shop)
        return shop

    def set_replicas(self, stage: str, count: int) -> None:
        """One lane for each replica keeps them all busy, and batches as large as they can be."""
        if stage not in self._scaling:
            return
        self._metrics.replicas[stage] = count
        self._lanes[stage] = max(count, 1)
        for served in self.state.model_cache.loaded().values():
            (served.lm if stage == "lm" else served.retrieval).lanes = self._lanes[stage]

    def trial(self, served: ServedModel) -> tuple[Context, Query]:
        view, counts, _ = served.shop.snapshot()
        context = Context(view.catalog, counts)
        popular = served.grounding.ground(context, Query(History.of(), k=3), Candidates.none())
        now = context.counts.clock.latest if context.counts else 0
        return context, Query(History.of(popular.rows, now), seen="keep", now=now)

    async def _warm(self, key: ModelKey, shop: Shop) -> ServedModel:
        served = await self.load(key, shop)
        model, (context, query) = served.model, self.trial(served)
        if self._artifacts:
            await self._access.ask(_ship, self._artifacts, key)
        queries = [query]
        if "search" in model.scenarios:
            words = " ".join(filter(None, (context.catalog.titles[r] for r in query.history.rows)))
            queries.append(replace(query, scenario="search", words=words[:40] or "gift"))
        jobs: list[Job] = [(each, None) for each in queries]
        batch = Batch(shop.version.id, key, shop.view.position, _WARM_SECONDS, jobs, context.counts)
        found = await _warm_stage("retrieval", self._retrieval, shop, batch)
        if model.decider or any(own.decider for own in model.scenarios.values()):
            batch = batch._replace(jobs=list(zip(queries, found, strict=True)), counts=None)
            await _warm_stage("lm", self._lm, shop, batch)
        self._ready.add((shop.version.id, key))
        return served

    def _served(self, shop: Shop, model: Model) -> ServedModel:
        key = ModelKey.of(model)

        def queue(name: str, stage: Stage[Result] | RemoteStage[Result]) -> Batcher[Queued, Result]:
            def observe(size: int) -> None:
                self._metrics.of(self._metrics.batch_size, key.variant, name).observe(size)

            return queue_for(name, stage, shop, key, self._lanes[name], observe)

        queues = queue("retrieval", self._retrieval), queue("lm", self._lm)
        return ServedModel(model, key, shop, shop.loader.grounding(model), *queues)


def _key_to_serve(spec: ServerSpec, variant: str, version: str | None) -> ModelKey:
    return ModelKey.of(model_to_serve(ModelStore(spec.workspace, spec.name), variant, version))


def _ship(spec: ServerSpec, url: str, key: ModelKey) -> None:
    from lastword.artifacts.bucket import Bucket, BucketUnavailable
    from lastword.artifacts.shipping import send_model

    try:
        send_model(Bucket(url), spec.workspace, ModelStore(spec.workspace, spec.name).get(*key))
    except BucketUnavailable as error:
        raise Unavailable(str(error)) from error
    except ArtifactError as error:
        raise InputError(str(error)) from error


async def _warm_stage(
    name: str, stage: Stage[Result] | RemoteStage[Result], shop: Shop, batch: Batch
) -> list[Result]:
    try:
        async with asyncio.timeout(_WARM_SECONDS):
            results = await stage.warm(shop.version, batch)
    except Exception as error:
        raise Unavailable(
            f"A replica of the {name} stage is down, so {batch.key.variant} can't be loaded now. "
            "It is being replaced: try again shortly."
        ) from error
    if isinstance(results[0], Failure):
        raise InputError(results[0].reason)
    return [result for result in results if not isinstance(result, Failure)]
