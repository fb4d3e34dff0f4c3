"""What the trainers of all id writers share: the next-item task, the loop and the stored form."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from lastword.artifacts.part_files import PartContent
from lastword.core.arrays import Rows
from lastword.data.splits import Cases
from lastword.llm.weights import number_type
from lastword.methods.generative.t5.lanes import NO_TARGET, Example, Lanes, Source
from lastword.methods.generative.t5.network import T5
from lastword.methods.generative.trie import IdTrie
from lastword.methods.generative.writer import SHAPE_FILE, WriterSettings
from lastword.nn.threads import best_device
from lastword.nn.weights import exported
from lastword.training.job import Job
from lastword.training.loop import run_training_loop
from lastword.training.windows import Windows

_VALIDATED_AT_ONCE = 500
_CHECKS = 6

BatchLoss = Callable[[Lanes, Rows], Tensor]
"""From the lanes, and the item that each of their cuts should be followed by."""


def token_loss(logits: Tensor, lanes: Lanes) -> Tensor:
    targets = torch.from_numpy(lanes.targets.ravel()).to(logits.device)
    return nn.functional.cross_entropy(logits.flatten(0, 1), targets, ignore_index=NO_TARGET)


class NextItemTask:
    def __init__(self, job: Job, settings: WriterSettings, ids: Rows) -> None:
        self._windows = Windows(job.events, settings, job.seed)
        self._settings, self._ids, self._seed = settings, ids, job.seed
        self._trie = IdTrie(ids)
        self.steps = self._windows.steps

    def loss(self, logits: Tensor, lanes: Lanes, items: Rows) -> Tensor:
        if not self._settings.trie_softmax:
            return token_loss(logits, lanes)
        losses = []
        for level, own in zip(self._trie.levels, logits.unbind(1), strict=True):
            nodes = level.above(self._trie.leaves[items])
            children, real = level.children(level.parents[nodes])
            arrays = level.tokens[children], ~real, nodes - children[:, 0]
            options, unreal, right = (torch.from_numpy(a).to(logits.device) for a in arrays)
            offered = own.gather(1, options).float().masked_fill(unreal, -torch.inf)
            losses.append(nn.functional.cross_entropy(offered, right))
        return torch.stack(losses).mean()

    def batch(self, step: int, opening: Callable[[], Source]) -> tuple[Lanes, Rows]:
        random, noise = np.random.default_rng([self._seed, step, 2]), self._settings.order_noise
        windows = [
            window[np.argsort(random.normal(np.arange(len(window)), noise))]
            for window in self._windows.whole(step)
        ]
        if not self._settings.all_positions:
            prefixes = [window[: end + 1] for window in windows for end in range(1, len(window))]
            return self.last_items(prefixes, opening)
        examples = []
        for window in windows:
            start = opening()
            source = start.then(self._ids, window[:-1], causal=True)
            cuts = np.unique(source.reach[len(start.tokens) :])
            examples.append(Example(source, cuts, list(self._ids[window[1:]])))
        return Lanes.of(examples), np.concatenate([window[1:] for window in windows])

    def last_items(
        self, windows: Sequence[Rows], opening: Callable[[], Source]
    ) -> tuple[Lanes, Rows]:
        examples, settings = [], self._settings
        for window in windows:
            history = window[-settings.history - 1 : -1]
            source = opening().then(self._ids, history, settings.all_positions)
            examples.append(Example(source, source.reach[-1:], [self._ids[window[-1]]]))
        return Lanes.of(examples), np.array([window[-1] for window in windows])


def fit_writer(
    job: Job,
    settings: WriterSettings,
    network: T5,
    task: NextItemTask,
    opening: Source,
    steps: int,
    losses_at: Callable[[int], Iterator[Tensor]],
    loss: BatchLoss,
) -> PartContent:
    """`opening` starts every served prompt, and `loss` validates."""
    torch.set_flush_denormal(True)  # the gradients of unlikely tokens are so small, and slow
    device, kind = best_device(), number_type("auto")
    mixed = torch.autocast(device.type, torch.bfloat16, enabled=kind == torch.bfloat16)

    def loss_at(step: int) -> Tensor:
        with mixed:
            return torch.stack(list(losses_at(step))).sum()

    def validate(cases: Cases) -> float:
        windows = [np.append(*case) for case in zip(cases.histories, cases.targets, strict=True)]
        starts = range(0, len(windows), _VALIDATED_AT_ONCE)
        batches = [windows[start : start + _VALIDATED_AT_ONCE] for start in starts]
        with mixed:
            losses = [float(loss(*task.last_items(b, lambda: opening))) for b in batches]
        return -float(np.average(losses, weights=[len(batch) for batch in batches]))

    diagnostics: dict[str, Any] = run_training_loop(
        job,
        settings,
        network.to(device),
        steps,
        loss_at,
        validate,
        clip=1.0,
        checks=1 if settings.keep_last else _CHECKS,
        measure="log-likelihood",
        relative=settings.relative_steps,
    )
    torch.set_flush_denormal(False)

    def write(folder: Path) -> None:
        (folder / SHAPE_FILE).write_text(network.shape.model_dump_json(), "utf-8")

    tensors = exported(network, "network") | {"opening": np.stack([opening.tokens, opening.words])}
    return PartContent(tensors, job.catalog.ids, diagnostics, write)
