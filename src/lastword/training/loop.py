"""The training loop that every network uses."""

import logging
import math
import time
from collections.abc import Callable, Iterator
from typing import Any, Protocol

import torch

from lastword.core.errors import LastwordError
from lastword.data.catalog import stable_hash
from lastword.data.splits import Cases
from lastword.training.checkpoint import Run
from lastword.training.job import Clock, Job
from lastword.training.lazy_adam import LazyAdamW
from lastword.training.progress import progress_bar

logger = logging.getLogger(__name__)

CHECKPOINT_SECONDS = 15.0
_WORK_PER_CHECKPOINT = 20  # times as long as a slow save took, as of a million items
_CHECKS_WITHOUT_GAIN = 3
_VALIDATION_USERS = 5000
_WARM_UP = 0.1
_CONTINUED_RATE = 0.5
_LEAST_SIZE = 0.01

LossAt = Callable[[int], torch.Tensor | Iterator[torch.Tensor]]
"""A step's loss, or its terms one at a time if the whole batch would not fit in memory."""


class Pace(Protocol):
    @property
    def learning_rate(self) -> float: ...

    @property
    def weight_decay(self) -> float: ...


def run_training_loop(
    job: Job,
    settings: Pace,
    network: torch.nn.Module,
    steps: int,
    loss_at: LossAt,
    validate: Callable[[Cases], float] | None = None,
    clip: float | None = None,
    checks: int = 10,
    relative: bool = False,
    continued: bool = False,
    measure: str = "score",
    groups: list[dict[str, Any]] | None = None,
) -> dict[str, Any]:
    """Leaves the weights that validated best in `network`, and returns diagnostics.

    A refit on all events has nothing to validate on, so it stops where its twin did best.
    With `relative`, each tensor's steps are in proportion to its size at the start. A
    `continued` network has its twin's weights, and takes smaller steps. `measure` names the score.
    `groups` give the parameters, each group with the `size` of its steps.
    """
    groups = groups or _parameter_groups(network, settings.weight_decay, relative)
    optimizer = LazyAdamW(groups, betas=(0.9, 0.98), weight_decay=settings.weight_decay, fused=True)
    run = Run(network, optimizer)
    if run.restore(job.checkpoint):
        logger.info("%s: resuming at step %d of %d", job.name, run.position.step, steps)
        job.clock.earlier_seconds = run.position.seconds
        job.clock.earlier_cpu_seconds = run.position.cpu_seconds
        job.clock.cut_short = run.position.cut_short
    at, next_save = run.position, time.monotonic() + CHECKPOINT_SECONDS
    resumed_at = at.progress
    end = job.twin.manifest.diagnostics["best_progress"] if job.twin and not continued else 1.0
    peak = settings.learning_rate * (_CONTINUED_RATE if continued else 1)
    with progress_bar(job.name) as show:
        while at.progress < end and at.checks_since_best < _CHECKS_WITHOUT_GAIN:
            rate = peak * _one_cycle(at.progress + 0.5 / steps)
            _step(job, run, loss_at, rate, clip)
            planned = at.progress + 1 / steps if at.cut_short else at.step / steps
            at.progress = min(1.0, max(planned, _hurried(job.clock, resumed_at)))
            at.cut_short = job.clock.cut_short = at.cut_short or at.progress > planned
            if validate and job.validation and at.progress * checks >= at.checks + 1:
                at.checks = int(at.progress * checks)
                _check(job, run, validate, measure)
            if (now := time.monotonic()) > next_save:
                at.seconds, at.cpu_seconds = job.clock.seconds, job.clock.cpu_seconds
                run.save(job.checkpoint)
                spent = time.monotonic() - now
                pause = _WORK_PER_CHECKPOINT * spent if spent > 1 else CHECKPOINT_SECONDS
                next_save = now + spent + pause
            show(at.progress / end)
    if run.best:
        network.load_state_dict(run.best)
    network.eval()
    return {"steps": at.step, "validation": at.best_score, "best_progress": at.best_progress}


def _parameter_groups(
    network: torch.nn.Module, decay: float, relative: bool
) -> list[dict[str, Any]]:
    if not relative:
        return [{"params": network.parameters(), "size": 1.0}]
    return [
        {"params": [tensor], "size": size, "weight_decay": decay / size}
        for tensor in network.parameters()
        for size in [max(float(tensor.detach().square().mean().sqrt()), _LEAST_SIZE)]
    ]


def _step(job: Job, run: Run, loss_at: LossAt, rate: float, clip: float | None) -> None:
    torch.manual_seed(stable_hash(f"{job.seed}:{run.position.step}"))
    run.network.train()
    for group in run.optimizer.param_groups:
        group["lr"] = rate * group["size"]
    run.optimizer.zero_grad()
    losses = loss_at(run.position.step)
    for loss in [losses] if isinstance(losses, torch.Tensor) else losses:
        if not loss.isfinite():
            job.checkpoint.unlink(missing_ok=True)
            raise LastwordError(f"Training {job.name} diverged. Lower its `learning_rate`.")
        loss.backward()
    if clip:
        torch.nn.utils.clip_grad_norm_(run.network.parameters(), clip)
    run.optimizer.step()
    run.position.step += 1


def _check(job: Job, run: Run, validate: Callable[[Cases], float], measure: str) -> None:
    assert job.validation is not None
    at = run.position
    run.network.eval()
    with torch.inference_mode():
        score = validate(job.validation.first(_VALIDATION_USERS // (5 if at.cut_short else 1)))
    logger.info("%s: %.0f%%, validation %s %.4f", job.name, 100 * at.progress, measure, score)
    # A hurried run validates on fewer users, so its scores don't compare with earlier ones.
    if at.best_score is None or score > at.best_score or at.cut_short:
        at.best_score, at.best_progress, at.checks_since_best = score, at.progress, 0
        run.best = {name: tensor.clone() for name, tensor in run.network.state_dict().items()}
    else:
        at.checks_since_best += 1


def _one_cycle(progress: float) -> float:
    if progress < _WARM_UP:
        return progress / _WARM_UP
    return 0.5 + 0.5 * math.cos(math.pi * (progress - _WARM_UP) / (1 - _WARM_UP))


def _hurried(clock: Clock, start: float) -> float:
    """The least progress that still ends the schedule, and its cooling, within the allowance.

    It stays at zero for the first half, so a run that fits its allowance never feels it.
    """
    share = (clock.used - 0.5) / 0.45
    return start + (1 - start) * share if share > 0 else 0.0
