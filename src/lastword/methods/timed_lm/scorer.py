"""Scores candidates. The live counts reach it only through the candidates' evidence."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
import torch

from lastword.artifacts.part_files import StoredPart
from lastword.artifacts.parts import Trainer
from lastword.core.arrays import Floats, OpenEnded, padded
from lastword.data.catalog import Catalog
from lastword.data.values import Candidates, Query
from lastword.methods.soft_llm.network import instruction_cache, without_vocabulary
from lastword.methods.timed_lm.network import (
    READS,
    Batch,
    LlmReader,
    TimedLlmSettings,
    TimedLmNetwork,
    TimedLmSettings,
)
from lastword.methods.timed_lm.steps import steps_of
from lastword.nn.linear import compact_type, freeze_linears
from lastword.nn.pretrained import load_config, untrained
from lastword.nn.threads import on_device
from lastword.nn.weights import loaded
from lastword.pipeline.stages import Scorer

_FIT = "lastword.methods.timed_lm.fit:fit_timed_lm"


class TimedSemanticLm(Scorer):
    trainer = Trainer(_FIT, 6, learns_from="timeline")
    settings_type: ClassVar[type[TimedLmSettings]] = TimedLmSettings
    requires = "times"
    features = ("lm", "lm_taste")
    reads = READS

    def __init__(self, stored: StoredPart, catalog: Catalog, needs: Mapping[str, Any]) -> None:
        settings = stored.settings(self.settings_type)
        self._history, self._text = settings.history, needs.get("text")
        self._codes = OpenEnded(stored.item_table("codes", catalog, -1).astype(np.int64), -1)
        reader = stored_reader(stored, settings) if isinstance(settings, TimedLlmSettings) else None
        text_width = self._text.vectors.shape[1] if self._text else None
        network = TimedLmNetwork(settings, reader, stored.tensors["codebooks"].shape[2], text_width)
        self._network = loaded(network, stored.group("network"))
        if reader:
            freeze_linears(reader.llm, compact_type())
            reader.cached = instruction_cache(reader.llm, reader.instruction)

    @torch.inference_mode()
    def judge(
        self, queries: Sequence[Query], retrieved: Sequence[Candidates]
    ) -> list[tuple[Floats, int]]:
        steps = [steps_of(query.history, self._history) for query in queries]
        candidates = padded([found.rows for found in retrieved])
        features = np.zeros((*candidates.shape, len(READS)), np.float32)
        weights = np.full(candidates.shape, -np.inf, np.float32)
        for lane, found in enumerate(retrieved):
            features[lane, : len(found.rows)], weights[lane, : len(found.rows)] = found.evidence, 0
        batch = Batch.of(steps, candidates, features)
        text = on_device(self._text.vectors[batch.rows]) if self._text else None
        codes, known = on_device(self._codes[batch.rows]), on_device(weights == 0)
        columns = self._network(batch, codes, text, known, on_device(weights))
        scores = torch.stack(columns, dim=-1).cpu().numpy()
        return [
            (scores[lane, : len(found.rows)], len(steps[lane].features) + 1)
            for lane, found in enumerate(retrieved)
        ]


class TimedSoftLlm(TimedSemanticLm):
    trainer = Trainer(_FIT, 12, "lastword.methods.pretrained.fit:check_model", "timeline")
    settings_type = TimedLlmSettings


def stored_reader(stored: StoredPart, settings: TimedLlmSettings) -> LlmReader:
    """Its weights are yet to be loaded."""
    llm = without_vocabulary(untrained(load_config(stored.folder / "llm")))
    return LlmReader(settings, llm, torch.tensor(stored.tensors["network.reader.instruction"]))
