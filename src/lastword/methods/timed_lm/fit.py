"""Trains the model on moments of the log, by a softmax over each moment's targets and a sample."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from lastword.artifacts.part_files import PartContent
from lastword.core.arrays import Floats, Rows
from lastword.core.errors import InputError
from lastword.methods.semantic_ids.catalog_ids import described
from lastword.methods.semantic_ids.fit import code_count, kmeans_codebooks
from lastword.methods.semantic_ids.ids import residual_codes
from lastword.methods.soft_llm.fit import language_model, save_config, with_lora
from lastword.methods.timed_lm.lessons import MOST_TARGETS, Lesson, lessons_of
from lastword.methods.timed_lm.network import (
    LEVELS,
    Batch,
    LlmReader,
    TimedLlmSettings,
    TimedLmNetwork,
    TimedLmSettings,
)
from lastword.methods.timed_lm.scorer import stored_reader
from lastword.nn.threads import best_device, on_device
from lastword.nn.weights import exported
from lastword.training.course import CONTINUED
from lastword.training.job import Job
from lastword.training.loop import run_training_loop

_VALIDATION_ASKS = 1000
_SHARE_FOR_WALKING = 0.3
_FEWEST_ASKS = 200
_CODE_DROPOUT = 0.1
_SAMPLE_PER_CODE = 32


def fit_timed_lm(job: Job, settings: TimedLmSettings) -> PartContent:
    course, twin = job.course, job.twin
    assert course is not None
    walk = enumerate(course.training_walk(settings.asks, job.seed))
    in_time = (
        m for count, m in walk if count < _FEWEST_ASKS or not job.clock.is_past(_SHARE_FOR_WALKING)
    )
    lessons = lessons_of(in_time, settings, job.seed)
    if not lessons and not twin:
        raise InputError("No user comes back in the training period. Import a longer log.")
    codebooks, codes = _semantic_ids(job, settings)
    reader = None
    if isinstance(settings, TimedLlmSettings):
        reader = (
            stored_reader(twin, settings)
            if twin
            else LlmReader(settings, *language_model(settings))
        )
    learner = _Learner(job, settings, reader, codes, codebooks.shape[2])
    if twin:
        learner.network.load_state_dict(
            {n: torch.tensor(w) for n, w in twin.group("network").items()}
        )
    else:
        learner.standardise(lessons)
    adapted = (
        with_lora(reader.llm, settings.lora_rank)
        if reader and isinstance(settings, TimedLlmSettings)
        else None
    )
    diagnostics = _train(job, settings, learner.to(best_device()), lessons) if lessons else {}
    if adapted:
        adapted.merge_and_unload()
    trained = np.flatnonzero(codes[:, 0] >= 0)
    tensors = {"codebooks": codebooks, "codes": codes[trained].astype(np.int32)}

    def write(folder: Path) -> None:
        if reader:
            save_config(reader.llm, folder)

    tensors |= exported(learner.network, "network")
    diagnostics = (twin.manifest.diagnostics if twin else diagnostics) | {"asks": len(lessons)}
    return PartContent(tensors, job.catalog.ids_of(trained), diagnostics, write)


def _train(
    job: Job, settings: TimedLmSettings, learner: "_Learner", lessons: list[Lesson]
) -> dict[str, Any]:
    assert job.course is not None
    batches, share = math.ceil(len(lessons) / settings.batch_size), CONTINUED if job.twin else 1
    epochs = min(settings.epochs, 2) if job.twin else settings.epochs
    steps = math.ceil(
        min(max(epochs * batches, share * settings.min_steps), share * settings.max_steps)
    )
    checks = []
    if not job.twin:
        checks = lessons_of(job.course.validation_walk(_VALIDATION_ASKS, 0), settings, 0)

    def loss_at(step: int) -> Tensor:
        epoch, place = divmod(step, batches)
        order = np.random.default_rng([job.seed, epoch]).permutation(len(lessons))
        return learner.loss([lessons[at] for at in order[place::batches]])

    def validate(_: object) -> float:
        pieces = [checks[start : start + 200] for start in range(0, len(checks), 200)]
        return -sum(float(learner.loss(piece)) * len(piece) for piece in pieces) / max(
            len(checks), 1
        )

    return run_training_loop(
        job, settings, learner, steps, loss_at, validate, clip=1.0, checks=3 if checks else 1,
        continued=job.continues, measure="log-likelihood",
    )  # fmt: skip


def _semantic_ids(job: Job, settings: TimedLmSettings) -> tuple[Floats, Rows]:
    """The codebooks, and each item's codes, or -1. An item keeps those that it has."""
    codes = np.full((len(job.catalog), settings.views * LEVELS), -1)
    if job.twin:
        codes[:] = job.twin.item_table("codes", job.catalog, fill=-1)
    rows = np.flatnonzero((job.item_counts > 0) & (codes[:, 0] < 0))
    vectors = described(job.needs, rows)
    if job.twin:
        codebooks = job.twin.tensors["codebooks"]
    else:
        count, random = code_count(settings.codes, len(rows)), np.random.default_rng(job.seed)
        samples = (
            random.permutation(vectors)[: _SAMPLE_PER_CODE * count] for _ in range(settings.views)
        )
        codebooks = np.stack(
            [kmeans_codebooks(s, LEVELS, count, view) for view, s in enumerate(samples)]
        )
    if len(rows):
        codes[rows] = np.hstack([residual_codes(vectors, view) for view in codebooks])
    return codebooks, codes


class _Learner(nn.Module):
    def __init__(
        self, job: Job, settings: TimedLmSettings, reader: LlmReader | None, codes: Rows, count: int
    ) -> None:
        super().__init__()
        assert job.course is not None
        self._codes, self._text = codes, job.needs["text"].vectors if "text" in job.needs else None
        text_width = None if self._text is None else self._text.shape[1]
        self.network = TimedLmNetwork(settings, reader, count, text_width)
        start, end = job.course.timeline.span("valid")
        self._staleness = float(end - start)

    def standardise(self, lessons: Sequence[Lesson]) -> None:
        sample = np.concatenate([own.features for own in lessons[:: len(lessons) // 1000 + 1]])
        sample = sample.astype(np.float32)
        self.network.centre.copy_(torch.from_numpy(sample.mean(axis=0)))
        # A feature that never varies, as of an event type that the log lacks, is never read.
        spread = np.where(np.ptp(sample, axis=0) > 0, sample.std(axis=0).clip(min=0.1), np.inf)
        self.network.spread.copy_(torch.from_numpy(spread))

    def loss(self, lessons: Sequence[Lesson]) -> Tensor:
        rows, features, weights, targets, ages = (
            np.stack([getattr(lesson, name) for lesson in lessons])
            for name in ("rows", "features", "log_weights", "targets", "ages")
        )
        batch = Batch.of([own.steps for own in lessons], rows, features.astype(np.float32))
        known = torch.ones(rows.shape, dtype=torch.bool)
        if self.training:
            # A served model is some days old, and knows no item that came since.
            known = torch.from_numpy(ages) > self._staleness * torch.rand(len(rows), 1)
            known &= torch.rand(len(rows), 1) > _CODE_DROPOUT
        text = None if self._text is None else on_device(self._text[batch.rows])
        # Only the draws are compared, or the comparison would give the targets away.
        is_draw = np.arange(rows.shape[1]) >= MOST_TARGETS
        compared = on_device(np.where(is_draw, weights, -np.inf))
        codes = on_device(self._codes[batch.rows])
        scores, _ = self.network(batch, codes, text, known.to(best_device()), compared)
        # A target is weighted as a draw is, or a small sample would favour rare items.
        scores = scores + on_device(weights)
        right, others = scores[:, :MOST_TARGETS], scores[:, MOST_TARGETS:].logsumexp(1, True)
        shares = on_device((np.arange(MOST_TARGETS) < targets[:, None]) / targets[:, None])
        return ((torch.logaddexp(right, others) - right) * shares.float()).sum(1).mean()
