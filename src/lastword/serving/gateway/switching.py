"""Changes the live config: check, load and warm everywhere, and only then store."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

from lastword.artifacts.models import ModelStore
from lastword.artifacts.records import RecordStore
from lastword.core.errors import ArtifactError, InputError, LastwordError
from lastword.data.rules import Rule, check_rules
from lastword.experiments.changes import ConfigChange
from lastword.experiments.config import ConfigVersion, LiveConfig, Source, next_version
from lastword.experiments.releases import choose_release
from lastword.serving.first_config import NOTED_CONFIGS, models_of, note_history
from lastword.serving.gateway.models import Models, Shop
from lastword.serving.gateway.workspace_access import WorkspaceAccess
from lastword.serving.settings import ServerSpec
from lastword.serving.state.connection import Unavailable, now_ms


class Stale(LastwordError):
    """The config is no longer the version that the caller saw."""


def etag(entry: ConfigVersion) -> str:
    return f'"{entry.version}"'


def require_rules_fit(shop: Shop, rules: Sequence[Rule]) -> None:
    shop.sync_catalog()  # another gateway may just have added a pinned item
    check_rules(shop.view.catalog, rules)


class Switching:
    def __init__(self, models: Models, access: WorkspaceAccess) -> None:
        self._access = access
        self._models = models
        self._state = models.state

    async def history(self) -> list[ConfigVersion]:
        live = self._models.live
        history = await asyncio.to_thread(self._state.configs.history)
        if len(history) < live.version:
            raise Unavailable("Redis lost the config, which is being put back. Try again.")
        return history

    async def apply(
        self, change: ConfigChange, if_match: str | None, reason: str | None = None
    ) -> ConfigVersion:
        while True:  # if another change gets in first, this one is made to that
            history = await self._unchanged(if_match)
            config = await self._access.ask(_checked, change, history[-1].config)
            shop = await self._models.prepare(config)
            # An item that has gone since the rules were set must not block other changes.
            if config.rules != history[-1].config.rules:
                await asyncio.to_thread(require_rules_fit, shop, config.rules)
            if entry := await self._store(history, config, "apply", reason):
                return entry

    async def roll_back(self, if_match: str | None) -> ConfigVersion:
        """Needs no replay records: these models have served, and the way back must stay open."""
        history = await self._unchanged(if_match)
        if len(history) < 2:
            raise InputError("This is the first config, so there is none to go back to.")
        await self._models.prepare(history[-2].config)
        if not (entry := await self._store(history, history[-2].config, "rollback")):
            raise Stale("The config changed during the rollback. Look at it, and decide again.")
        return entry

    async def _unchanged(self, if_match: str | None) -> list[ConfigVersion]:
        history = await self.history()
        if if_match is not None:
            seen = {tag.strip().removeprefix("W/").strip('"') for tag in if_match.split(",")}
            if not seen & {"*", str(history[-1].version)}:
                raise Stale(
                    f"If-Match is stale: the config's ETag is now {etag(history[-1])}. "
                    "Get the config again, and make the change to that."
                )
        return history

    async def _store(
        self,
        history: Sequence[ConfigVersion],
        config: LiveConfig,
        source: Source,
        reason: str | None = None,
    ) -> ConfigVersion | None:
        entry = next_version(history, config, now_ms(), source, reason)
        if not await asyncio.to_thread(self._state.configs.add, entry):
            return None
        await asyncio.to_thread(self._state.sync_config)
        with suppress(Unavailable):  # the change is made, and the next one notes it
            await self._access.ask(_note, [*history, entry][-NOTED_CONFIGS:])
        return entry


def _checked(spec: ServerSpec, change: ConfigChange, live: LiveConfig) -> LiveConfig:
    store = ModelStore(spec.workspace, spec.name)

    def choose(variant: str) -> str:
        if all(arm.variant != variant or arm.model_version for arm in config.arms):
            # It is for a shadow, which is never shown.
            return store.get(variant).model_version
        release = choose_release(store, variant, live.version_of(variant))
        if release.held_back:
            raise InputError(f"{release.held_back} Give the arm either as its `model_version`.")
        return release.model.model_version

    config = change.applied_to(live)
    try:
        config = config.pinned(choose)
        RecordStore(store.workspace, store.dataset).comparable(models_of(store, config))
    except ArtifactError as error:
        raise InputError(str(error)) from error
    change.refuse_silent_end(live)
    return config


def _note(spec: ServerSpec, history: Sequence[ConfigVersion]) -> None:
    note_history(spec.workspace, spec.name, history)
