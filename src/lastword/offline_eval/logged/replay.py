"""Reproduces logged answers, and estimates variants' click rates from the explored ones."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from lastword.artifacts.models import Model, ModelStore
from lastword.core.errors import InputError
from lastword.core.workspace import Workspace
from lastword.data.attribution import read_responses
from lastword.data.traffic import Impression
from lastword.data.traffic_log import TrafficLog
from lastword.nn.threads import use_threads
from lastword.offline_eval.logged.estimators import estimate_choices
from lastword.offline_eval.logged.past import Moment, Past
from lastword.offline_eval.logged.results import Estimate, Reproduction, TrafficReplay
from lastword.offline_eval.served import is_near_tie

_EXAMPLES = 5


def replay_traffic(
    workspace: Workspace,
    dataset: str,
    targets: Sequence[Model] = (),
    experiment: str | None = None,
    sample: int | None = None,
) -> TrafficReplay:
    """Takes the last `sample` answers. `targets` default to the models that explored."""
    use_threads(1)  # as in a replica, which rounds alike
    log, store = TrafficLog(workspace, dataset), ModelStore(workspace, dataset)
    requests = _requests(log, dataset, experiment, sample)
    versions = sorted(requests["variant", "model_version"].unique().rows())
    served = {key: store.find(*key) for key in versions}
    explored = requests.filter(pl.col("slot").is_not_null())
    explorers = set(explored["variant", "model_version"].rows())
    targets = targets or [model for key, model in served.items() if model and key in explorers]

    past = Past(workspace, dataset)
    reproductions = {key: Reproduction(variant=key[0], model_version=key[1]) for key in served}
    choices: list[dict[str, str | None]] = [{} for _ in targets]
    for moment in past.moments(requests):
        for (variant, version), own in moment.requests.group_by("variant", "model_version"):
            _reproduce(moment, served[variant, version], own, reproductions[variant, version])
        for model, chosen in zip(targets, choices, strict=True):
            chosen.update(_first_choices(moment, model))

    slots = _slots(log, explored)
    estimates = [
        Estimate(
            variant=model.variant,
            model_version=model.model_version,
            **estimate_choices(
                slots, pl.Series(map(chosen.get, slots["request_id"]), dtype=pl.String)
            ),
        )
        for model, chosen in zip(targets, choices, strict=True)
    ]
    return TrafficReplay(
        dataset=dataset,
        experiment=experiment,
        reproductions=list(reproductions.values()),
        estimates=estimates,
        warnings=[*past.warnings, *_hindsight_warnings(targets, explored)],
    )


def _requests(
    log: TrafficLog, dataset: str, experiment: str | None, sample: int | None
) -> pl.DataFrame:
    index = log.read(Impression, columns=["experiment", "time"])
    if index.is_empty():
        raise InputError(
            f"No traffic is logged for {dataset!r}. Send requests to `lastword serve --data "
            f"{dataset}`, which writes them to the log within seconds."
        )
    known = index["experiment"].unique(maintain_order=True).to_list()
    if experiment is not None and experiment not in known:
        raise InputError(
            f"No traffic is logged for experiment {experiment!r}. Use one of: {', '.join(known)}."
        )
    wanted = pl.col("experiment").is_in(known if experiment is None else [experiment])
    count = sample or len(index)
    since = index.filter(wanted)["time"].sort().tail(count)[0]
    return log.read(Impression, wanted, since=since).sort("time", maintain_order=True).tail(count)


def _reproduce(
    moment: Moment, model: Model | None, requests: pl.DataFrame, counts: Reproduction
) -> None:
    sound = requests.filter(pl.col("degraded").is_null(), pl.col("error").is_null())
    counts.answers += len(requests)
    counts.degraded += len(requests) - len(sound)
    if model is None:
        counts.model_missing += len(sound)
        return
    unequal = [
        place
        for place, (request, slate) in enumerate(moment.answers(model, sound))
        if moment.catalog.ids_of(slate.rows) != request["items"]
    ]
    counts.equal += len(sound) - len(unequal)
    # A tie at the last place is with an item below it. Going deeper than retrieval does would
    # change the candidates.
    deeper = pl.max_horizontal("k", (2 * pl.col("k")).clip(None, model.recipe["candidates"]))
    for request, slate in moment.answers(model, sound[unequal].with_columns(asked="k", k=deeper)):
        rows, asked = moment.catalog.rows_of(request["items"]), request["asked"]
        if len(rows) == len(slate.rows[:asked]) and is_near_tie(rows, slate, asked):
            counts.near_ties += 1
        else:
            counts.different += 1
            if len(counts.different_requests) < _EXAMPLES:
                counts.different_requests.append(request["request_id"])


def _first_choices(moment: Moment, model: Model) -> Iterator[tuple[str, str | None]]:
    explored = moment.requests.filter(pl.col("slot").is_not_null())
    for request, slate in moment.answers(model, explored):
        pinned = {move.row for move in slate.moves if move.kind == "pin"}  # never in a pool
        free = (moment.catalog.ids[row] for row in slate.rows.tolist() if row not in pinned)
        yield request["request_id"], next(free, None)


def _slots(log: TrafficLog, explored: pl.DataFrame) -> pl.DataFrame:
    since = explored["time"][0] if len(explored) else np.iinfo(np.int64).max
    clicks = read_responses(log, since).filter(pl.col("type") == "click")
    clicked = clicks.select("request_id", slot="place", clicked=pl.lit(True)).unique()
    return explored.join(clicked, on=["request_id", "slot"], how="left").select(
        "request_id",
        "pool",
        "propensity",
        pl.col("clicked").fill_null(False),
        unit=pl.coalesce("user_id", "request_id"),
        drawn=pl.col("shown").list.get("slot"),
    )


def _hindsight_warnings(targets: Sequence[Model], explored: pl.DataFrame) -> Iterator[str]:
    for model in targets:
        earlier = explored.filter(pl.col("time") < model.created.timestamp() * 1000)
        if (earlier["dataset_fingerprint"] != model.dataset_fingerprint).any():
            yield (
                f"{model.variant} was trained after some of this traffic, on another dataset "
                "version. If that version holds these clicks, its estimate is too high."
            )
