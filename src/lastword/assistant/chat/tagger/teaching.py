"""Teaches the tagger, once for each machine, and keeps it beside the hub's cache."""

import logging
import math
import random
import time
from collections.abc import Callable
from pathlib import Path
from threading import Thread

import torch
from filelock import FileLock
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch.nn.functional import cross_entropy

from lastword.assistant.chat.tagger.lessons import GRAMMAR, Lessons
from lastword.assistant.chat.tagger.network import Tagger
from lastword.assistant.chat.tagger.tags import ACTS, ROLES
from lastword.core.storage import atomic_file, digest
from lastword.llm.weights import number_type
from lastword.nn.hub import model_folder
from lastword.nn.threads import best_device

log = logging.getLogger(__name__)

_BEHAVIOUR = 1  # raised when teaching changes, so that a kept tagger is no longer used
_STEPS, _BATCH, _SORTED_TOGETHER = 750, 24, 10
_RATE, _HEAD_RATE, _WARM_UP = 3e-4, 5e-3, 0.06
_RETRY_SECONDS = 60


class Taggers:
    """An evaluation `waits` for teaching. A server answers plainly meanwhile."""

    def __init__(self, waits: bool) -> None:
        self._waits = waits
        self._ready: dict[str, Tagger] = {}
        self._next_try: dict[str, float] = {}

    def get(self, encoder: str) -> Tagger | None:
        if encoder not in self._ready and self._waits:
            self._ready[encoder] = taught_tagger(encoder)
        if encoder not in self._ready and time.monotonic() >= self._next_try.get(encoder, 0):
            self._next_try[encoder] = math.inf
            if not self._tried(kept_tagger, encoder) and self._next_try[encoder] == math.inf:
                Thread(target=self._tried, args=(taught_tagger, encoder), daemon=True).start()
        return self._ready.get(encoder)

    def _tried(self, get: Callable[[str], Tagger | None], encoder: str) -> bool:
        try:
            if tagger := get(encoder):
                self._ready[encoder] = tagger
        except Exception as error:  # a damaged file raises many kinds
            log.warning("Chat reads messages plainly, as it has no tagger: %s", error)
            self._next_try[encoder] = time.monotonic() + _RETRY_SECONDS
        return encoder in self._ready


def kept_tagger(encoder: str) -> Tagger | None:
    folder = model_folder(encoder)
    try:
        weights = load_file(_file(folder))
    except (OSError, SafetensorError):
        return None
    tagger = Tagger(folder)
    tagger.load_state_dict(weights, strict=False)
    return tagger.eval()


def taught_tagger(encoder: str) -> Tagger:
    """The kept one, or else a new one, which takes a few minutes."""
    folder = model_folder(encoder)
    with FileLock(_file(folder).with_suffix(".lock")):
        if tagger := kept_tagger(encoder):
            return tagger
        log.info("Teaching the chat's tagger. This is done once on a machine.")
        tagger = _teach(folder).cpu()
        learned = {name: p.detach() for name, p in tagger.named_parameters() if p.requires_grad}
        with atomic_file(_file(folder)) as path:
            save_file(learned, path)
        return tagger


def teach_once(encoder: str) -> None:
    if not _file(model_folder(encoder)).exists():
        taught_tagger(encoder)


def _file(encoder: Path) -> Path:
    from huggingface_hub import cached_assets_path

    name = digest([_BEHAVIOUR, str(encoder), GRAMMAR.read_text("utf-8"), ROLES, ACTS])
    return cached_assets_path("lastword", "chat", "tagger") / f"{name}.safetensors"


def _teach(encoder: Path) -> Tagger:
    device, lessons, order = best_device(), Lessons(), random.Random(0)
    with torch.random.fork_rng():
        torch.manual_seed(0)
        tagger = Tagger(encoder).to(device).eval()  # no message comes twice, so no dropout
    groups = [
        {"params": [p for p in tagger.encoder.parameters() if p.requires_grad], "lr": _RATE},
        {"params": [tagger.brand_mark, *tagger.heads.parameters()], "lr": _HEAD_RATE},
    ]
    optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.98), fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / (_WARM_UP * _STEPS), 1) * (1 - step / _STEPS)
    )
    for _ in range(_STEPS // _SORTED_TOGETHER):
        # Messages of a like length share a batch, which halves the padding.
        messages = sorted((lessons.message() for _ in range(_BATCH * _SORTED_TOGETHER)), key=len)
        for start in order.sample(range(0, len(messages), _BATCH), _SORTED_TOGETHER):
            batch = messages[start : start + _BATCH]
            with torch.autocast(device.type, torch.bfloat16, number_type("auto") != torch.float32):
                roles, acts = tagger(batch)
            words = [word for message in batch for word in message]
            right = torch.tensor([(ROLES.index(w.role), ACTS.index(w.act)) for w in words])
            loss = cross_entropy(roles, right[:, 0].to(device))
            loss += cross_entropy(acts, right[:, 1].to(device))
            optimizer.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(tagger.parameters(), 1.0)
            optimizer.step()
            schedule.step()
    return tagger
