"""The work of `lastword bench redial`: half of the dialogues fit a variant, and half score it."""

from pathlib import Path

import numpy as np
import polars as pl

from lastword.assistant.local_chat import LocalChat
from lastword.assistant.service import AssistantService
from lastword.core.errors import InputError
from lastword.core.workspace import Workspace
from lastword.data.dataset import save_dataset
from lastword.data.splits import SplitName
from lastword.data.values import Context
from lastword.ingest.documents import read_documents
from lastword.ingest.files.source import ReadOptions, Source
from lastword.ingest.metadata import read_items
from lastword.llm.backends import Backends
from lastword.offline_eval.replay import Replayer
from lastword.offline_eval.tasks.redial import (
    CUTOFFS,
    Conversation,
    as_events,
    halves,
    score_redial,
)
from lastword.offline_eval.tasks.result import TaskResult
from lastword.pipeline.recipes.recipe import Recipe
from lastword.training.train import train
from lastword.workflows.conversations import talking_here
from lastword.workflows.progress import users_bar


def redial_result(
    workspace: Workspace,
    dialogues: Path,
    movies: Path,
    recipe: Recipe,
    split: SplitName,
    sample: int | None,
) -> TaskResult:
    fitted, scored = halves(read_documents(dialogues, Conversation))[
        :: 1 if split == "test" else -1
    ]
    source = Source(movies, ReadOptions())
    source.check_exists()
    # Its count of mentions takes in the scored dialogues, so only the names are kept.
    films = read_items(source, pl.Series([], dtype=pl.String), cold_items=True)
    films = films.select("item_id", "title")
    events = as_events(fitted, set(films["item_id"]))
    if not len(events):
        raise InputError(f"No dialogue names a film of {movies}. Give ReDial's own two files.")
    dataset = save_dataset(workspace, "redial", events, films)
    [model] = train(workspace, dataset, [recipe], all_events=True)
    replayer, catalog = Replayer(workspace, dataset, split), dataset.catalog
    service, scored = AssistantService(workspace, dataset, Backends()), scored[:sample]
    local_chat = LocalChat(
        service, Context(catalog), model, replayer.pipeline(model), llm_writes=False
    )
    counts = np.bincount(catalog.rows_of(events["item_id"]), minlength=len(catalog))
    search, start = (
        service.shop(catalog, model).search,
        talking_here(local_chat, max(CUTOFFS)),
    )
    with users_bar(model.variant, len(scored)) as advance:
        figures, targets = score_redial(scored, search, counts, start, advance)
    if not targets:
        raise InputError("No scored dialogue has a recommendation. Raise --sample.")
    details = {"targets": targets, "films": len(catalog), "fitted": len(fitted)}
    return TaskResult(
        **replayer.study_of(model.variant, model.model_version, len(scored)),
        task="redial",
        methods=figures,
        details={**details, "lm": model.assistant.reader_name},
        options=[
            "--dialogues",
            dialogues.name,
            "--movies",
            movies.name,
            "--sample",
            str(len(scored)),
        ],
    )
