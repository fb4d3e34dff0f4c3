"""The live config, its experiments and their logs."""

import asyncio
import time
from contextlib import suppress
from datetime import UTC, datetime
from typing import Annotated

import redis
from fastapi import Header, HTTPException, Query, Request, Response
from pydantic import BaseModel

from lastword.artifacts.retraining import RetrainingStatus, retraining_status
from lastword.data.request import Request as SlateRequest
from lastword.data.rules import Rules
from lastword.experiments.changes import ConfigChange
from lastword.experiments.config import ConfigVersion, LiveConfig, Source
from lastword.experiments.report import experiment_names
from lastword.experiments.results import ExperimentReport
from lastword.serving.gateway.answer import recommendation
from lastword.serving.gateway.messages import Recommendation, RecommendRequest
from lastword.serving.gateway.switching import etag, require_rules_fit
from lastword.serving.routes.access import PathId, router, services_of
from lastword.serving.settings import ServerSpec

admin = router(admin=True)

_PREVIEW_SECONDS = 30.0

IfMatch = Annotated[str | None, Header(description="The ETag of the config that is to change.")]


class PastConfig(BaseModel):
    version: int
    created: datetime
    source: Source
    reason: str | None
    config: LiveConfig


class ConfigHistory(BaseModel):
    versions: list[PastConfig]


class Preview(SlateRequest):
    rules: Rules


class Experiments(BaseModel):
    experiments: list[str]
    current: str


class Drained(BaseModel):
    impressions: int
    events: int
    changes: int


@admin.get("/config")
async def get_config(request: Request, response: Response) -> LiveConfig:
    models = services_of(request).models
    if models.state.connected:
        with suppress(redis.RedisError):
            await asyncio.to_thread(models.state.sync_config)
    return _tagged(models.live, response)


@admin.put("/config")
async def put_config(
    body: ConfigChange,
    request: Request,
    response: Response,
    if_match: IfMatch = None,
    reason: Annotated[str | None, Query(max_length=500, description="For the history.")] = None,
) -> LiveConfig:
    """Loads and warms the config's models, then switches. A refusal changes nothing.

    A body with no `experiment` changes only its own fields of the running one.
    """
    services = services_of(request)
    services.disk_guard.require()
    return _tagged(await services.switching.apply(body, if_match, reason), response)


@admin.get("/config/history")
async def config_history(request: Request) -> ConfigHistory:
    """Every version, newest first."""
    history = await services_of(request).switching.history()
    return ConfigHistory(
        versions=[
            PastConfig(
                version=entry.version,
                created=datetime.fromtimestamp(entry.time / 1000, UTC),
                source=entry.source,
                reason=entry.reason,
                config=entry.config,
            )
            for entry in reversed(history)
        ]
    )


@admin.post("/config/rollback")
async def roll_back(request: Request, response: Response, if_match: IfMatch = None) -> LiveConfig:
    """Makes the version before the live one live again, as a new version."""
    return _tagged(await services_of(request).switching.roll_back(if_match), response)


@admin.post("/config/preview", response_model_exclude_unset=True)
async def preview_rules(body: Preview, request: Request) -> Recommendation:
    """The slate that the user's arm would give under these rules. Nothing is changed or logged."""
    answering, fields = services_of(request).answering, dict(body)
    rules = fields.pop("rules")
    assigned = await answering.assign(body.user_id, None)
    served, live = assigned.served, assigned.live
    if rules != live.config.rules:
        await asyncio.to_thread(require_rules_fit, served.shop, rules)
    draft = live.model_copy(update={"config": live.config.model_copy(update={"rules": rules})})
    asked = RecommendRequest.model_construct(**fields, dry_run=True, trace=True)
    question = await answering.ask(asked, served, live=draft)
    answer = await answering.answer(question, served, time.monotonic(), _PREVIEW_SECONDS)
    return recommendation([answer], answer.item_ids, assigned.arm)


@admin.get("/retraining")
async def last_retraining(request: Request) -> RetrainingStatus:
    """How the last `lastword retrain` ended, and whether one is running."""
    return await services_of(request).access.ask(_retraining_status)


@admin.get("/experiments")
async def list_experiments(request: Request) -> Experiments:
    history = await services_of(request).switching.history()
    return Experiments(experiments=experiment_names(history), current=history[-1].config.experiment)


@admin.get("/experiments/{name}")
async def experiment_report(name: PathId, request: Request) -> ExperimentReport:
    services = services_of(request)
    names = experiment_names(await services.switching.history())
    if name not in names:
        raise HTTPException(
            404, f"There is no experiment {name!r}. Use one of: {', '.join(names)}."
        )
    return await services.ask_control("report", name)


@admin.post("/drain")
async def drain(request: Request) -> Drained:
    """Moves the streams to the Parquet log now. Answers how many rows this call moved."""
    return Drained(**await services_of(request).ask_control("drain"))


def _retraining_status(spec: ServerSpec) -> RetrainingStatus:
    return retraining_status(spec.workspace, spec.name)


def _tagged(entry: ConfigVersion, response: Response) -> LiveConfig:
    response.headers["ETag"] = etag(entry)
    return entry.config
