"""`lastword serve`."""

import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from lastword.cli.common import Data, Home, LlmUrl, workspace_at

if TYPE_CHECKING:
    from lastword.core.workspace import Workspace
    from lastword.experiments.config import LiveConfig
    from lastword.serving.server import ChooseConfig, RunningServer

log = logging.getLogger(__name__)
commands = typer.Typer()

Gpus = Annotated[
    float | None,
    typer.Option(
        metavar="SHARE", help="Of a GPU, for each replica. Default: free GPUs, shared evenly."
    ),
]
Artifacts = Annotated[
    str | None,
    typer.Option(
        metavar="URL", help="s3://BUCKET/PREFIX or file:///FOLDER, for nodes without the workspace."
    ),
]


@commands.command()
def serve(
    data: Data,
    variant: Annotated[
        list[str] | None,
        typer.Option(
            metavar="VARIANT[=WEIGHT]",
            help="An arm; repeat for more. Default: the stored config, else the default variant.",
        ),
    ] = None,
    host: Annotated[str, typer.Option(help="Any but loopback needs both keys.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8000,
    redis: Annotated[
        str | None,
        typer.Option(
            metavar="URL", envvar="LASTWORD_REDIS", help="Default: a private Redis server."
        ),
    ] = None,
    ray: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Default: a private Ray cluster.")
    ] = None,
    artifacts: Artifacts = None,
    gateway_replicas: Annotated[
        int, typer.Option(min=1, max=256, help="How many processes answer HTTP.")
    ] = 1,
    gateways_per_node: Annotated[
        int | None,
        typer.Option(
            min=1,
            max=100,
            metavar="N",
            help="With --ray: gateways go to any node, up to N on each.",
        ),
    ] = None,
    retrieval_replicas: Annotated[
        str | None,
        typer.Option(metavar="N|MIN-MAX", help="Gives retrieval its own processes, and a hop."),
    ] = None,
    lm_replicas: Annotated[
        str, typer.Option(metavar="N|MIN-MAX", help="The LM's processes. A range scales with load.")
    ] = "1",
    scale_down_seconds: Annotated[
        float, typer.Option(help="How long a spare replica of a range stays.")
    ] = 300,
    stage_cpus: Annotated[
        float, typer.Option(help="With --ray: CPUs that each retrieval and LM replica reserves.")
    ] = 0,
    retrieval_gpus: Gpus = None,
    lm_gpus: Gpus = None,
    profile: Annotated[
        Literal["cpu", "gpu"], typer.Option(help="gpu starts a vLLM, unless --llm-url names one.")
    ] = "cpu",
    llm_url: LlmUrl = None,
    retrain_every: Annotated[
        str | None, typer.Option(metavar="24h", help="Runs `lastword retrain` this often.")
    ] = None,
    keep_live_days: Annotated[
        float | None,
        typer.Option(metavar="N", help="Redis forgets a user's live events N days after the last."),
    ] = None,
    home: Home = None,
) -> None:
    """Serve recommendations over HTTP, until SIGINT or SIGTERM."""
    from lastword.workflows.retraining.schedule import parse_interval, retraining_every

    workspace = workspace_at(home)
    seconds = None if retrain_every is None else parse_interval(retrain_every)
    starting = running_server(
        workspace,
        data,
        variant or [],
        with_vllm=profile == "gpu",
        host=host,
        port=port,
        redis_url=redis or None,
        ray_address=ray or None,
        gateway_replicas=gateway_replicas,
        gateways_per_node=gateways_per_node,
        retrieval_replicas=retrieval_replicas,
        lm_replicas=lm_replicas,
        scale_down_seconds=scale_down_seconds,
        stage_cpus=stage_cpus,
        retrieval_gpus=retrieval_gpus,
        lm_gpus=lm_gpus,
        artifacts=artifacts or None,
        keep_live_days=keep_live_days,
    )
    with starting as server:
        arms = ", ".join(f"{label}={weight:g}" for label, weight in server.config.weights.items())
        print(f"Serving {data} ({arms}) at {server.url}", flush=True)
        with retraining_every(workspace, data, server.url, seconds) if seconds else nullcontext():
            server.wait()
        log.info("Stopping.")


@contextmanager
def running_server(
    workspace: "Workspace",
    name: str,
    variants: Sequence[str],
    with_vllm: bool = False,
    **options: Any,
) -> "Iterator[RunningServer]":
    """A server for the length of a `with` block. `options` are those of `ServerOptions`."""
    from lastword.serving.server import run_server
    from lastword.serving.settings import ServerOptions

    with ExitStack() as llm_stack:
        choose_config = first_config_chooser(variants, llm_stack if with_vllm else None)
        with run_server(workspace, name, ServerOptions(**options), choose_config) as server:
            yield server


def first_config_chooser(
    variants: Sequence[str], vllm_stack: ExitStack | None = None
) -> "ChooseConfig":
    """Chooses the first config and readies its models. A vLLM is started on `vllm_stack`."""
    from lastword.artifacts.models import Model, ModelStore
    from lastword.data.dataset import Dataset
    from lastword.offline_eval.ensure import ensure_records
    from lastword.serving.first_config import choose_config
    from lastword.serving.state.configs import ConfigStore
    from lastword.workflows.llm_servers import check_backends, start_vllm

    flagged = _config_of(variants) if variants else None

    def choose(workspace: "Workspace", dataset: Dataset, configs: ConfigStore) -> "LiveConfig":
        store = ModelStore(workspace, dataset.name)

        def prepare(models: Sequence[Model]) -> None:
            if vllm_stack is not None:
                start_vllm(vllm_stack, store, models)
            check_backends(store, dataset.catalog, models)
            ensure_records(workspace, dataset, models)

        return choose_config(
            configs, store, flagged, lambda: _config_of([store.default_variant()]), prepare
        )

    return choose


def _config_of(arguments: Sequence[str]) -> "LiveConfig":
    from pydantic import ValidationError

    from lastword.core.errors import InputError, describe_invalid
    from lastword.experiments.config import LiveConfig
    from lastword.pipeline.recipes import variant_name

    arms = []
    for argument in arguments:
        named = re.fullmatch(r"(.*?)(?:@([0-9a-f]{16}))?(?:=([^=/]*))?", argument, re.DOTALL)
        assert named, "the pattern matches any text"
        variant, version, weight = named.groups()
        arms.append(
            {
                "variant": variant_name(variant),
                "model_version": version,
                "weight": 1 if weight is None else weight,
            }
        )
    try:
        return LiveConfig.model_validate({"arms": arms})
    except ValidationError as error:
        raise InputError(
            f"--variant: {describe_invalid(error)}. Write it like `--variant sasrec=50`."
        ) from error
