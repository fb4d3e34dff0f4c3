"""Scores candidates by how likely a language model finds their semantic ids after the history."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch

from lastword.artifacts.part_files import StoredPart
from lastword.artifacts.parts import Trainer
from lastword.core.arrays import Floats, Rows, end_to_end
from lastword.data.catalog import Catalog
from lastword.methods.semantic_ids.catalog_ids import CatalogIds
from lastword.methods.semantic_ids.ids import SemanticIds
from lastword.methods.semantic_lm.frozen import FrozenLm
from lastword.methods.semantic_lm.network import SemanticLmNetwork, SemanticLmSettings
from lastword.nn.weights import loaded
from lastword.pipeline.stages import Scorer

_BLANK = np.array([-1])
# Candidates decoded at a time: more would fall out of the processor's cache.
_DECODED_AT_ONCE = 800


class SemanticLm(Scorer):
    trainer = Trainer("lastword.methods.semantic_lm.fit:fit_semantic_lm", 5)
    settings_type = SemanticLmSettings
    features = ("lm", "lm_first_code", "lm_counter")
    timed = "timed-semantic-lm"
    borrows = ("graph",)

    def __init__(self, stored: StoredPart, catalog: Catalog, needs: Mapping[str, Any]) -> None:
        self._settings = stored.settings(SemanticLmSettings)
        network = SemanticLmNetwork(self._settings, stored.tensors["codebooks"].shape[2])
        self._lm = FrozenLm(loaded(network, stored.group("network")))
        self._ids = CatalogIds(stored, catalog, needs)

    @property
    def semantic_ids(self) -> SemanticIds:
        return self._ids.current

    def follow(self, catalog: Catalog) -> None:
        self._ids.follow(catalog)

    @torch.inference_mode()
    def score(
        self, histories: Sequence[Rows], candidates: Sequence[Rows]
    ) -> list[tuple[Floats, int]]:
        ids = self.semantic_ids.ids
        windows = [h[-self._settings.history :] if len(h) else _BLANK for h in histories]
        rows, lengths = end_to_end(windows)
        states = self._lm.read(ids[rows], lengths, rows < 0)

        step, features = max(1, _DECODED_AT_ONCE // max(map(len, candidates))), []
        for start in range(0, len(windows), step):
            rows, counts = end_to_end(candidates[start : start + step])
            owners = np.repeat(np.arange(len(counts)), counts)
            by_token = self._lm.log_probabilities(states[start : start + step], ids[rows], owners)
            columns = np.stack([by_token.sum(axis=1), by_token[:, 0], by_token[:, -1]], axis=1)
            features += np.split(columns, np.cumsum(counts)[:-1])
        return [
            (scores, (len(window) + len(scores)) * ids[0].size)
            for scores, window in zip(features, windows, strict=True)
        ]
