"""The record of a load benchmark, and its tables."""

import json
from collections.abc import Callable
from datetime import datetime
from statistics import median

from pydantic import BaseModel

from lastword.artifacts.records import Machine
from lastword.core.errors import InputError
from lastword.data.dataset import Dataset
from lastword.data.splits import LeaveOneOut
from lastword.offline_eval.report.sections import Section
from lastword.offline_eval.report.tables import Cell, Table
from lastword.workflows.benchmarks.performance.events import EventRate
from lastword.workflows.benchmarks.performance.limit import Limit
from lastword.workflows.benchmarks.performance.traffic import (
    MOST_DEGRADED,
    MOST_P99_MS,
    Capacity,
    Trial,
)

_USERS = 50_000
_MEASURES: dict[str, Callable[[Capacity], float]] = {
    "Median ms, one client": lambda each: each.one_client.p50_ms,
    "Sustained, a second": lambda each: (each.sustained and each.sustained.rate) or 0,
    "From 32 clients, less fallbacks": lambda each: each.crowd.whole_per_second,
}


class LoadResult(BaseModel):
    format: int = 2
    variant: str
    model_version: str
    dataset: str
    items: int
    created: datetime
    machine: Machine
    trial_seconds: float
    by_user: bool
    rules: str | None
    events_per_second: int
    """That arrived beside the requests."""
    served: list[Capacity]
    """Of each round."""
    empty_chain: list[Capacity]
    events: EventRate
    start_seconds: float
    recovery_seconds: float | None
    """From killing the LM's replica until answers were whole again."""
    idle_cores: float
    memory_mib: dict[str, int]
    """Of each process after the load, with shared pages counted once."""
    help_seconds: float
    limit: Limit | None


def request_bodies(dataset: Dataset, with_history: bool = True) -> list[bytes]:
    """Each has a user, whose live events are looked up, and the history that replay would use."""
    cases = LeaveOneOut(dataset).cases("test").first(_USERS)
    if not len(cases):
        raise InputError(f"No user of {dataset.name!r} has three events. Import a longer log.")
    ids_of = dataset.catalog.ids_of
    return [
        json.dumps({"user_id": user} | ({"history": ids_of(rows)} if with_history else {})).encode()
        for user, rows in zip(cases.user_ids, cases.histories, strict=True)
    ]


def load_section(result: LoadResult) -> Section:
    headings = ["Measure", result.variant, *["empty chain", "Ratio"] * bool(result.empty_chain)]
    rows = [_compared(name, measure, result) for name, measure in _MEASURES.items()]
    note = (
        f"The median of {len(result.served)} rounds, and their range. The sustained rate is the "
        f"highest fixed one with p99 under {MOST_P99_MS:g} ms and under {MOST_DEGRADED:.0%} "
        "degraded. The load comes from the same machine."
    )
    trials = [_trial_row(number, trial) for number, trial in _trials(result.served)]
    details = ["Round", "Load", "Answered/s", "p50 ms", "p99 ms", "Degraded", "Stages, ms"]
    figures = [[Cell(name), Cell(value)] for name, value in _figures(result).items()]
    tables = [
        Table(f"Trials of {result.variant}", details, trials, text_columns=2),
        Table("Requests", headings, rows, note),
        Table("Other figures", ["Measure", "Value"], figures),
    ]
    machine = result.machine
    summary = f"{result.items:,} items, on {machine.cores} cores of {machine.processor}."
    return Section(f"Load on {result.variant}", summary, [], tables, [])


def _compared(name: str, measure: Callable[[Capacity], float], result: LoadResult) -> list[Cell]:
    sides = [list(map(measure, side)) for side in (result.served, result.empty_chain) if side]
    cells = [f"{median(side):.1f} ({min(side):.1f} to {max(side):.1f})" for side in sides]
    if result.empty_chain:
        ours, chains = map(median, sides)
        cells.append(f"{ours / chains:.2f}" if chains else "")
    return [Cell(text) for text in (name, *cells)]


def _trials(rounds: list[Capacity]) -> list[tuple[int, Trial]]:
    return [
        (number, trial)
        for number, capacity in enumerate(rounds, start=1)
        for trial in (capacity.one_client, *capacity.fixed_rates, capacity.crowd)
    ]


def _trial_row(number: int, trial: Trial) -> list[Cell]:
    stages = ", ".join(f"{stage} {spent:.1f}" for stage, spent in trial.stage_ms.items())
    return [
        Cell(str(number)),
        Cell(f"{trial.rate:g} a second" if trial.rate else f"{trial.connections} in turn"),
        *(Cell(f"{n:.1f}") for n in (trial.answered_per_second, trial.p50_ms, trial.p99_ms)),
        Cell(f"{trial.degraded:.1%}"),
        Cell(stages),
    ]


def _figures(result: LoadResult) -> dict[str, str]:
    figures = {}
    if limit := result.limit:
        figures = {
            "In process: a lone query": f"{limit.lone_query_ms:.1f} ms",
            "In process, batched: one thread": f"{limit.per_second:.0f} a second",
            "In process, batched: every core": f"{limit.per_second_on_all_cores:.0f} a second",
        }
    if result.recovery_seconds is not None:
        figures["A killed LM replica is back"] = f"{result.recovery_seconds:.1f} s"
    return figures | {
        "Idle": f"{result.idle_cores:.3f} of a core",
        "Events acknowledged": f"{result.events.acknowledged_per_second:,} a second",
        "Events in the Parquet log": f"{result.events.logged_per_second:,} a second",
        "Memory, all processes": f"{sum(result.memory_mib.values()) / 1024:.2f} GiB",
        "Start to ready": f"{result.start_seconds:.1f} s",
        "lastword --help": f"{result.help_seconds:.2f} s",
    }
