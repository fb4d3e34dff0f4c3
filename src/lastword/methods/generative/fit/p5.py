"""Fine-tunes a pretrained T5 as P5, P5-CID, POD or RDRec."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from lastword.artifacts.part_files import PartContent
from lastword.core.arrays import Rows, padded
from lastword.data.splits import Sequences
from lastword.methods.generative.fit.clusters import cluster_ids, cooccurrence, related_first
from lastword.methods.generative.fit.fitting import NextItemTask, fit_writer, token_loss
from lastword.methods.generative.fit.lexicon import NEW, Lexicon
from lastword.methods.generative.fit.reviews import sampled_reviews
from lastword.methods.generative.fit.tasks import (
    OWN_WORDS,
    Prompts,
    SideTasks,
    Task,
    written_answers,
)
from lastword.methods.generative.p5 import CidSettings, P5Settings, T5Settings
from lastword.methods.generative.t5.exchange import copy_pretrained
from lastword.methods.generative.t5.lanes import END, Lanes
from lastword.methods.generative.t5.network import T5, Shape
from lastword.nn.hub import ModelUnavailable, model_config, model_folder
from lastword.nn.pretrained import load_pretrained, load_tokenizer
from lastword.training.job import Job

_MOST_TEXTS = 200_000
_WORD_NUMBERS = 256
_PROMPT_SPREAD = 0.1
_ORIGINAL_T5 = {"feed_forward_proj": "relu", "relative_attention_num_buckets": 32}

Turn = Sequence[Task]
"""The tasks of one step."""


def check_t5(settings: T5Settings, events: Sequences) -> None:
    config = model_config(settings.model)
    if config.model_type != "t5" or any(getattr(config, n) != v for n, v in _ORIGINAL_T5.items()):
        raise ModelUnavailable(settings.model, "it is not an original T5, as google-t5/t5-small is")


def fit_p5(job: Job, settings: P5Settings) -> PartContent:
    turns: list[Turn] = [["sequential", "direct", "rating", "explanation", "summary"]]
    return _fit_with_side_tasks(job, settings, turns, distilled=False)


def fit_pod(job: Job, settings: P5Settings) -> PartContent:
    """RDRec too, whose job has rationales."""
    turns: list[Turn] = [["explanation"], ["preference", "attribute"], ["direct"], ["sequential"]]
    return _fit_with_side_tasks(job, settings, turns, distilled=True)


def fit_p5_cid(job: Job, settings: CidSettings) -> PartContent:
    graph = cooccurrence(job.events, len(job.catalog))
    paths = cluster_ids(graph, job.item_counts, settings.clusters, settings.leaf_size)
    lexicon = Lexicon(load_tokenizer(model_folder(settings.model)), OWN_WORDS)
    tokens = lexicon.new_tokens(max(map(max, paths)) + 1)
    ids = padded([tokens[list(path)] for path in paths], END)
    return _fitted(job, settings, Prompts(lexicon, ids, distilled=False), [["sequential"]])


def _fit_with_side_tasks(
    job: Job, settings: P5Settings, turns: Sequence[Turn], distilled: bool
) -> PartContent:
    reviews, taught = sampled_reviews(job, _MOST_TEXTS), job.needs.get("rationales")
    rationales = json.loads(taught.path.read_bytes())["rationales"] if taught else []
    answers = written_answers(job, reviews, rationales, _MOST_TEXTS)
    texts = [t for turn in turns for task in turn for _, *own in answers.get(task, []) for t in own]
    lexicon = Lexicon(load_tokenizer(model_folder(settings.model)), [*OWN_WORDS, *texts])
    ids = lexicon.random_numbers(len(job.catalog), np.random.default_rng(job.seed))
    if settings.numbering == "related":
        ids = related_first(ids, job.events)
    prompts = Prompts(lexicon, ids, distilled)
    side = SideTasks(job, prompts, answers, settings.choices)

    def side_batch(task: Task, random: np.random.Generator) -> tuple[Lanes, float]:
        examples = [side.example(task, random) for _ in range(settings.side_batch_size)]
        return Lanes.of(examples), min(1, settings.side_batch_size / settings.batch_size)

    possible = [[t for t in turn if t == "sequential" or side.can_draw(t)] for turn in turns]
    content = _fitted(job, settings, prompts, [turn for turn in possible if turn], side_batch)
    notes = ["no reviews, so the text tasks are left out"] * (not reviews)
    notes += ["ids are numbered by co-occurrence"] * (settings.numbering == "related")
    if notes:
        content.diagnostics["note"] = ", and ".join(notes)
    return content


def _fitted(
    job: Job,
    settings: T5Settings,
    prompts: Prompts,
    turns: Sequence[Turn],
    side_batch: Callable[[Task, np.random.Generator], tuple[Lanes, float]] | None = None,
) -> PartContent:
    """Steps take the `turns` in rotation, and the schedule counts the sequential ones."""
    network, sequential = _pretrained(settings, prompts), NextItemTask(job, settings, prompts.ids)

    def loss(lanes: Lanes, items: Rows) -> Tensor:
        return sequential.loss(network.forced(lanes, network.encode(lanes)), lanes, items)

    def losses_at(step: int) -> Iterator[Tensor]:
        random = np.random.default_rng([job.seed, step])
        round_, turn = divmod(step, len(turns))
        for task in turns[turn]:
            if task == "sequential":
                yield loss(*sequential.batch(round_, lambda: prompts.drawn("sequential", random)))
            elif side_batch:
                lanes, weight = side_batch(task, random)
                yield weight * token_loss(network.forced(lanes, network.encode(lanes)), lanes)

    steps = sequential.steps * len(turns)
    content = fit_writer(
        job, settings, network, sequential, prompts.served(), steps, losses_at, loss
    )
    content.diagnostics["model"] = Path(settings.model).name
    content.diagnostics["layers"] = network.shape.encoder_layers
    content.diagnostics["tasks"] = [task for turn in turns for task in turn]
    return replace(content, tensors={**content.tensors, "ids": prompts.ids.astype(np.int32)})


@torch.no_grad()
def _pretrained(settings: T5Settings, prompts: Prompts) -> T5:
    try:
        theirs: Any = load_pretrained(model_folder(settings.model))[1]
    except Exception as error:  # a damaged file raises many kinds
        raise ModelUnavailable(settings.model, error) from error
    config, origins = theirs.config, prompts.lexicon.origins
    shape = Shape(
        vocabulary=len(origins),
        width=config.d_model,
        heads=min(settings.heads, config.num_heads),
        head_width=config.d_kv,
        inner=min(settings.inner, config.d_ff),
        encoder_layers=min(settings.layers, config.num_layers),
        decoder_layers=min(settings.layers, config.num_decoder_layers),
        dropout=settings.dropout,
        words=_WORD_NUMBERS,
        recency=settings.all_positions,
    )
    network, table = T5(shape), theirs.shared.weight
    network.tokens.weight.normal_(std=float(table.std()))
    for tokens in prompts.vectors.values():
        network.tokens.weight[tokens] = _PROMPT_SPREAD * (
            2 * torch.rand(len(tokens), shape.width) - 1
        )
    copy_pretrained(theirs, network, torch.from_numpy(origins[origins != NEW]))
    return network
