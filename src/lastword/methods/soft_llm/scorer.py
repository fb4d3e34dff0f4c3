"""Scores candidates with a pretrained language model that reads one soft token for each item."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch

from lastword.artifacts.part_files import StoredPart
from lastword.artifacts.parts import Trainer
from lastword.core.arrays import Floats, Rows, padded
from lastword.data.catalog import Catalog
from lastword.methods.semantic_ids.catalog_ids import CatalogIds
from lastword.methods.sequential.retriever import Sequential
from lastword.methods.soft_llm.network import (
    LAST,
    Items,
    SoftLlmNetwork,
    SoftLlmSettings,
    without_vocabulary,
)
from lastword.methods.text.retriever import TextSimilarity
from lastword.nn.linear import compact_type, freeze_linears
from lastword.nn.pretrained import load_config, untrained
from lastword.nn.threads import on_device
from lastword.nn.weights import loaded
from lastword.pipeline.stages import Scorer

_BLANK = np.array([-1])
_AT_ONCE = 16


class SoftLlm(Scorer):
    trainer = Trainer(
        "lastword.methods.soft_llm.fit:fit_soft_llm",
        12,
        "lastword.methods.pretrained.fit:check_model",
    )
    settings_type = SoftLlmSettings
    requires = "text"
    timed = "timed-soft-llm"
    borrows = ("graph",)

    def __init__(self, stored: StoredPart, catalog: Catalog, needs: Mapping[str, Any]) -> None:
        self._settings = stored.settings(SoftLlmSettings)
        self._collaborative: Sequential = needs["collaborative"]
        self._text: TextSimilarity = needs["text"]
        llm = without_vocabulary(untrained(load_config(stored.folder / "llm")))
        weights = stored.group("network")
        widths = self._text.vectors.shape[1], self._collaborative.vectors.shape[1]
        self._ids = CatalogIds(stored, catalog, needs) if "codebooks" in stored.tensors else None
        self.features = ("lm", "lm_likeness", *(["lm_codes"] if self._ids else []))
        codebooks = self._ids.current.codebooks.shape if self._ids else None
        instruction = torch.tensor(weights["instruction"])
        network = SoftLlmNetwork(self._settings, llm, instruction, widths, codebooks)
        self._network = loaded(network, weights)
        freeze_linears(llm, compact_type())
        self._instruction = self._network.read_instruction()

    def follow(self, catalog: Catalog) -> None:
        if self._ids:
            self._ids.follow(catalog)

    @torch.inference_mode()
    def score(
        self, histories: Sequence[Rows], candidates: Sequence[Rows]
    ) -> list[tuple[Floats, int]]:
        windows = [h[-self._settings.history :] if len(h) else _BLANK for h in histories]
        # Windows of a like length share a pass, which saves padding.
        order = sorted(range(len(windows)), key=lambda place: len(windows[place]))
        features: dict[int, Floats] = {}
        for start in range(0, len(order), _AT_ONCE):
            places = order[start : start + _AT_ONCE]
            scores = self._scores([windows[p] for p in places], [candidates[p] for p in places])
            features.update(zip(places, scores, strict=True))
        return [
            (features[place][: len(rows)], len(window))
            for place, (window, rows) in enumerate(zip(windows, candidates, strict=True))
        ]

    def _scores(self, windows: list[Rows], candidates: list[Rows]) -> Floats:
        # Padding goes in front, as windows of one blank, so that every lane ends in a last item.
        rows = padded([window[::-1] for window in windows], fill=-1)[:, ::-1]
        positions = padded([np.arange(len(window))[::-1] for window in windows])[:, ::-1].copy()
        items = self._items(np.hstack([rows, padded(candidates)]))
        history, offered = (
            items.slots(slice(rows.shape[1])),
            items.slots(slice(rows.shape[1], None)),
        )
        reading = self._network.read(self._instruction, history, on_device(positions), LAST)
        scores = reading.scores(offered)
        return torch.stack([sum(scores[1:], scores[0]), *scores[1:]], dim=-1)[:, 0].cpu().numpy()

    def _items(self, rows: Rows) -> Items:
        text, collaborative = (
            on_device(source.vectors[rows]) for source in (self._text, self._collaborative)
        )
        ids = on_device(self._ids.current.ids[rows]) if self._ids else None
        return self._network.embed(text, collaborative, ids, on_device(rows >= 0))
