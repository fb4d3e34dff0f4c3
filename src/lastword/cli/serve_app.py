"""The application builder that a Ray Serve config names: `lastword.cli.serve_app:build`."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from ray import serve

from lastword.cli.serve import first_config_chooser
from lastword.core.errors import InputError, describe_invalid
from lastword.serving.settings import ServerOptions
from lastword.serving.standalone import standalone_application


class Arguments(BaseModel):
    """The options of `lastword serve`. Secrets are not among them, as Serve logs these."""

    model_config = ConfigDict(extra="forbid")

    data: str
    variants: list[str] = []
    home: str | None = None
    host: str = ServerOptions.host
    port: int = Field(ServerOptions.port, ge=1, le=65535)
    gateway_replicas: int = Field(1, ge=1, le=256)
    gateways_per_node: int | None = Field(None, ge=1, le=100)
    retrieval_replicas: int | str | None = None
    lm_replicas: int | str = 1
    scale_down_seconds: float = ServerOptions.scale_down_seconds
    stage_cpus: float = 0
    retrieval_gpus: float = 0
    lm_gpus: float = 0
    artifacts: str | None = None
    keep_live_days: float | None = None

    def options(self) -> ServerOptions:
        return ServerOptions(**self.model_dump(exclude={"data", "variants", "home"}))


def build(args: dict[str, Any]) -> serve.Application:
    try:
        given = Arguments.model_validate(args)
    except ValidationError as error:
        raise InputError(
            f"The Serve config's args are wrong ({describe_invalid(error)}). "
            f"They may be: {', '.join(Arguments.model_fields)}."
        ) from None
    choose_config = first_config_chooser(given.variants)
    return standalone_application(given.home, given.data, given.options(), choose_config)
