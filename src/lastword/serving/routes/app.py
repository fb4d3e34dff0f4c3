"""Builds the FastAPI application."""

from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from lastword.serving.gateway.services import Services
from lastword.serving.routes import (
    assistant,
    chat,
    config,
    items,
    operations,
    recommend,
    users,
    variants,
)
from lastword.serving.routes.admission import Admission
from lastword.serving.routes.problems import MEDIA_TYPE, Problem, problem_for

_ROUTERS = [
    recommend.api,  # before the items, whose ids would swallow `/similar`
    chat.api,
    assistant.api,
    users.api,
    users.admin,
    items.api,
    items.admin,
    variants.api,
    config.admin,
    operations.public,
    operations.api,
]


def build_app(services: Services) -> FastAPI:
    app = FastAPI(
        title="Lastword",
        version=version("lastword"),
        docs_url=None,  # these two pages load their scripts from a CDN
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        exception_handlers=dict.fromkeys([HTTPException, RequestValidationError], _as_problem),
    )
    app.state.services = services
    app.add_middleware(Admission, metrics=services.metrics)
    for router in _ROUTERS:
        app.include_router(router)
    if operations.CONSOLE_FILES.is_dir():
        app.mount("/console", StaticFiles(directory=operations.CONSOLE_FILES))
    _describe_errors_and_keys(app.openapi())
    return app


async def _as_problem(request: Request, error: Exception) -> Response:
    return problem_for(error)


def _describe_errors_and_keys(schema: dict[str, Any]) -> None:
    components = schema["components"]
    components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    components["schemas"]["Problem"] = Problem.model_json_schema()
    del components["schemas"]["HTTPValidationError"], components["schemas"]["ValidationError"]
    error = {
        "description": "What went wrong, and the fix.",
        "content": {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}},
    }
    for path in schema["paths"].values():
        for operation in path.values():
            operation["responses"].pop("422", None)
            operation["responses"] |= {"4XX": error, "5XX": error}
            if "public" not in operation["tags"]:
                operation["security"] = [{"key": []}, {}]
