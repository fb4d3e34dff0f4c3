"""Probes, metrics and the console's page."""

import asyncio
from contextlib import suppress
from pathlib import Path

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import FileResponse, PlainTextResponse
from pydantic import BaseModel

from lastword.artifacts.retraining import retraining_gauges
from lastword.serving.routes.access import ApiRoute, services_of
from lastword.serving.settings import ServerSpec
from lastword.serving.state.connection import Unavailable

CONSOLE_FILES = Path(__file__).parent.parent / "console" / "static"
_GAUGE_SECONDS = 3

public, api = APIRouter(tags=["public"]), APIRouter(route_class=ApiRoute, tags=["api"])


class Alive(BaseModel):
    status: str


class Ready(Alive):
    redis: bool
    config_version: int


@public.get("/healthz")
async def health() -> Alive:
    """The gateway runs."""
    return Alive(status="ok")


@public.get("/readyz")
async def readiness(request: Request) -> Ready:
    """Each arm with weight has just answered a trial query. Otherwise 503."""
    services = services_of(request)
    if problems := await services.readiness.problems():
        raise HTTPException(503, " ".join(problems))
    models = services.models
    return Ready(status="ready", redis=models.state.connected, config_version=models.live.version)


@api.get("/metrics", response_class=PlainTextResponse)
async def metrics(request: Request) -> Response:
    """Prometheus text, summed over all gateway replicas."""
    services = services_of(request)
    with suppress(TimeoutError, Unavailable):  # the last ones stand while `control` is down
        services.metrics.gauges = await asyncio.wait_for(
            services.access.ask(_gauges), _GAUGE_SECONDS
        )
    text = await asyncio.to_thread(services.metrics.text)
    return Response(text, media_type="text/plain; version=0.0.4")


@public.get("/", include_in_schema=False)
async def console() -> Response:
    page = CONSOLE_FILES / "index.html"
    if not page.exists():
        raise HTTPException(404, "This install has no console. The API is in /openapi.json.")
    return FileResponse(page)


def _gauges(spec: ServerSpec) -> list[tuple[str, str, float]]:
    return retraining_gauges(spec.workspace, spec.name)
