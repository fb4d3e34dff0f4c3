"""What can be served, and how it did offline."""

import asyncio
from contextlib import suppress
from typing import Any

from fastapi import Request
from pydantic import BaseModel, Field

from lastword.artifacts.models import ModelStore
from lastword.artifacts.records import RecordStore
from lastword.core.errors import ArtifactError
from lastword.experiments.config import LiveConfig
from lastword.experiments.releases import choose_release
from lastword.serving.gateway.services import Services
from lastword.serving.routes.access import router, services_of
from lastword.serving.settings import ServerSpec

api = router()


class ServedDataset(BaseModel):
    name: str
    fingerprint: str
    users: int
    items: int = Field(description="In the living catalog.")
    interactions: int
    has_text: bool


class Variant(BaseModel):
    variant: str
    model_version: str = Field(description="The newest.")
    versions: list[str]
    has_lm: bool
    weight: float | None = Field(description="Of its arms in the live config, if it has any.")
    live_version: str | None
    held_back: str | None = Field(description="Why the newest serves only where it is named.")
    recipe: dict[str, Any]
    records: list[dict[str, Any]] = Field(description="Of the newest, then of live versions.")


class Variants(BaseModel):
    dataset: ServedDataset
    variants: list[Variant]


@api.get("/variants")
async def list_variants(request: Request) -> Variants:
    """Every trained variant with its replay records. Any of them can be forced."""
    services = services_of(request)
    variants = await services.access.ask(_variants, services.models.live.config)
    return await asyncio.to_thread(_with_dataset, services, variants)


def _variants(spec: ServerSpec, config: LiveConfig) -> list[Variant]:
    store, variants = ModelStore(spec.workspace, spec.name), []
    for name in store.variants():
        with suppress(ArtifactError):  # whoever asks for that one is told what is wrong with it
            variants.append(_variant(store, name, config))
    return variants


def _with_dataset(services: Services, variants: list[Variant]) -> Variants:
    state = services.models.state
    catalog = state.view.catalog
    live = {"items": len(catalog), "has_text": catalog.has_text}
    dataset = ServedDataset.model_validate(state.shop.manifest.model_dump() | live)
    return Variants(dataset=dataset, variants=variants)


def _variant(store: ModelStore, name: str, config: LiveConfig) -> Variant:
    newest, versions = store.get(name), store.versions(name)
    arms = [arm for arm in config.arms if arm.variant == name]
    shown = dict.fromkeys([newest.model_version, *(arm.model_version for arm in arms)])
    models = [store.get(name, version) for version in shown if version in versions]
    records = RecordStore(store.workspace, store.dataset)
    return Variant(
        variant=name,
        model_version=newest.model_version,
        versions=versions,
        has_lm=newest.decider is not None,
        weight=sum(arm.weight for arm in arms) if arms else None,
        live_version=arms[0].model_version if arms else None,
        held_back=choose_release(store, name, config.version_of(name)).held_back,
        recipe=newest.recipe,
        records=[record.summary() for model in models for record in records.of(model)],
    )
