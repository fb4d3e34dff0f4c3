"""`lastword bench scale`."""

import logging
import time
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lastword.cli.bench_load import (
    Output,
    Seconds,
    Variant,
    check_output,
    named_model,
    show,
)
from lastword.cli.common import AsJson, Data, Home, workspace_at

if TYPE_CHECKING:
    from lastword.artifacts.models import Model
    from lastword.core.workspace import Workspace
    from lastword.workflows.benchmarks.performance.scale import Size

log = logging.getLogger(__name__)
commands = typer.Typer()

_TIMES = (1, 10, 40)
_STRETCHABLE = ("semantic-lm", "soft-llm")


@commands.command()
def scale(
    variant: Variant = None,
    *,
    data: Data,
    times: Annotated[
        list[int] | None,
        typer.Option(min=1, max=1000, help="Copies of the data; repeat. Default: 1, 10 and 40."),
    ] = None,
    seconds: Seconds = 10,
    output: Output = None,
    home: Home = None,
    as_json: AsJson = False,
) -> None:
    """Measure import, training steps, search and requests on many copies of a dataset."""
    from lastword.core.errors import InputError
    from lastword.offline_eval.machine import this_machine
    from lastword.workflows.benchmarks.performance.scale import ScaleResult, scale_section

    workspace = workspace_at(home)
    model = named_model(workspace, data, variant)
    if model.decider and model.recipe["decider"]["method"] not in _STRETCHABLE:
        raise InputError(
            f"{model.variant} can't be stretched over copies of the catalog. "
            f"Name a variant with no LM, or {' or '.join(_STRETCHABLE)}."
        )
    check_output(output)
    sizes = [_size(workspace, model, count, seconds) for count in sorted(set(times or _TIMES))]
    result = ScaleResult(
        variant=model.variant,
        model_version=model.model_version,
        dataset=data,
        created=datetime.now(UTC),
        machine=this_machine(),
        sizes=sizes,
    )
    show(result, scale_section(result), data, output, as_json)


def _size(workspace: "Workspace", model: "Model", times: int, seconds: float) -> "Size":
    from lastword.core.workspace import Workspace
    from lastword.data.dataset import open_dataset
    from lastword.workflows.benchmarks.performance.load_job import serving
    from lastword.workflows.benchmarks.performance.scale import Size, write_copies
    from lastword.workflows.benchmarks.performance.traffic import measure_one_client
    from lastword.workflows.processes import apart, run_command

    name = model.dataset
    with TemporaryDirectory() as folder:
        side = Workspace(Path(folder, "home"))
        log.info("Importing %d times %s.", times, name)
        files = write_copies(open_dataset(workspace, name), times, Path(folder))
        importing = run_command(side, "data", "import", name, *files, "--protocol=leave-one-out")
        log.info("Timing training steps, and stretching %s.", model.variant)
        model, training = apart(_enlarge, workspace, side, model, times)
        log.info("Checking the indexes.")
        bodies, search = apart(_search, side, model)
        with serving(side, model) as server:
            trial = measure_one_client(f"{server.url}/v1/recommend", bodies, seconds)
            memory = server.memory_mib()
        manifest = open_dataset(side, name).manifest
    return Size(
        times=times,
        items=manifest.items,
        events=manifest.interactions,
        importing=importing,
        **training,
        **search,
        one_client=trial,
        start_seconds=server.start_seconds,
        memory_mib=memory,
    )


def _enlarge(
    workspace: "Workspace", side: "Workspace", model: "Model", times: int
) -> tuple["Model", dict[str, Any]]:
    from lastword.data.dataset import open_dataset
    from lastword.workflows.benchmarks.enlarged import Enlarger
    from lastword.workflows.benchmarks.performance.scale import copied_ids

    dataset = open_dataset(side, model.dataset)
    enlarger = Enlarger(workspace, side, dataset, partial(copied_ids, times=times))
    step_ms, enlarged = round(1000 * enlarger.step_seconds(), 1), enlarger.model(model)
    return enlarged, {"step_ms": step_ms, "counting_seconds": round(enlarger.counting_seconds, 1)}


def _search(side: "Workspace", model: "Model") -> tuple[list[bytes], dict[str, Any]]:
    import lastword.nn.threads  # noqa: F401  # loading torch is no cost of the data
    from lastword.data.dataset import open_dataset
    from lastword.offline_eval.replay import Replayer
    from lastword.workflows.benchmarks.performance.load import request_bodies
    from lastword.workflows.benchmarks.performance.scale import RECALL_USERS, index_recall

    dataset = open_dataset(side, model.dataset)
    replayer, began = Replayer(side, dataset, sample=RECALL_USERS), time.perf_counter()
    replayer.pipeline(model)
    seconds = round(time.perf_counter() - began, 1)
    figures = {"first_load_seconds": seconds, "recall": index_recall(replayer, model)}
    return request_bodies(dataset), figures
