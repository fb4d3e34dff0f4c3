"""Data that is many times a dataset, the index's recall on it, and the record of it all."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

import faiss
import numpy as np
import polars as pl
from pydantic import BaseModel

from lastword.artifacts.models import Model
from lastword.artifacts.records import Machine
from lastword.data.allowed import Allowed
from lastword.data.dataset import Dataset
from lastword.offline_eval.replay import Replayer
from lastword.offline_eval.report.sections import Section
from lastword.offline_eval.report.tables import Cell, Table
from lastword.workflows.benchmarks.performance.traffic import Trial
from lastword.workflows.processes import Cost

DEPTH = 100
RECALL_USERS = 500


class Size(BaseModel):
    times: int
    items: int
    events: int
    importing: Cost
    step_ms: float
    """Of training SASRec."""
    counting_seconds: float
    """Of fitting popularity and co-visits."""
    first_load_seconds: float
    """In which any large index is built."""
    recall: dict[str, float]
    """Of each vector index's best 100, against exact search."""
    one_client: Trial
    start_seconds: float
    memory_mib: dict[str, int]


class ScaleResult(BaseModel):
    format: int = 1
    variant: str
    model_version: str
    dataset: str
    created: datetime
    machine: Machine
    sizes: list[Size]


def copied_ids(ids: Sequence[str], times: int) -> list[str]:
    return [f"{name}~{copy}" for copy in range(times) for name in ids]


def write_copies(dataset: Dataset, times: int, folder: Path) -> list[str]:
    """Each copy has users and items of its own. Returns the options that import the files."""
    # A file may not have times for only some events. Without any, its order counts.
    untimed = ["timestamp"] if dataset.events["timestamp"].null_count() else []
    tables = {"interactions": dataset.events.drop("review", *untimed)}
    if dataset.catalog.has_text:
        tables["items"] = dataset.catalog.frame.drop("extra", "hidden")
    options = []
    for name, table in tables.items():
        table = table.select(column for column in table if column.count())
        options += [f"--{name}", str(folder / f"{name}.csv")]
        with (folder / f"{name}.csv").open("wb") as file:
            for copy in range(times):
                renamed = table.with_columns(pl.col("^(user|item)_id$") + f"~{copy}")
                renamed.write_csv(file, include_header=not copy)
    return [*options, "--keep-repeats"]  # any that the dataset has were meant


def index_recall(replayer: Replayer, model: Model) -> dict[str, float]:
    queries = replayer.queries(range(len(replayer.cases)))
    everything = Allowed(replayer.catalog.visible, np.empty(0, np.int64))
    depth, recall = min(DEPTH, len(replayer.catalog)), {}
    for retriever in replayer.pipeline(model).retrieval.retrievers:
        vectors = getattr(retriever, "vectors", None)
        histories = [query.history.sequence for query in queries if retriever.can_answer(query)]
        if vectors is None or not histories:
            continue
        states = retriever.read(histories)
        found = retriever.search(states, [everything] * len(states), [depth] * len(states))
        asked = np.stack([np.atleast_2d(state)[0] for state in states])
        best = faiss.knn(asked, vectors, depth, faiss.METRIC_INNER_PRODUCT)[1]
        shares = [np.isin(true, rows).mean() for true, rows in zip(best, found, strict=True)]
        recall[retriever.features[0]] = round(float(np.mean(shares)), 4)
    return recall


def scale_section(result: ScaleResult) -> Section:
    columns = [_figures(size) for size in result.sizes]
    rows = [[Cell(name), *(Cell(column[name]) for column in columns)] for name in columns[0]]
    headings = ["Measure", *(f"{size.times} times" for size in result.sizes)]
    note = "The networks are stretched over the copies, not trained on them: only costs count."
    summary = f"On {result.machine.cores} cores of {result.machine.processor}."
    table = Table("Sizes", headings, rows, note)
    return Section(f"{result.variant} as the data grows", summary, [], [table], [])


def _figures(size: Size) -> dict[str, str]:
    return {
        "Items": f"{size.items:,}",
        "Events": f"{size.events:,}",
        "Import": f"{size.importing.seconds:.1f} s",
        "Import's memory": f"{size.importing.peak_mib / 1024:.2f} GiB",
        "A SASRec training step": f"{size.step_ms:.0f} ms",
        "Counting co-visits and popularity": f"{size.counting_seconds:.1f} s",
        "First load, with indexing": f"{size.first_load_seconds:.1f} s",
        **{f"Recall@{DEPTH}, {name}": f"{share:.3f}" for name, share in size.recall.items()},
        "Median request": f"{size.one_client.p50_ms:.1f} ms",
        "Degraded": f"{size.one_client.degraded:.1%}",
        "Start to ready": f"{size.start_seconds:.1f} s",
        "Server's memory": f"{sum(size.memory_mib.values()) / 1024:.2f} GiB",
    }
