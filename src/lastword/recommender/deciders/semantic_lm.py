"""Scores candidates by how likely a language model finds their semantic ids after the history."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch

from lastword.recommender.arrays import Floats, Rows, end_to_end
from lastword.recommender.artifacts.part_files import StoredPart
from lastword.recommender.data.catalog import Catalog
from lastword.recommender.deciders.semantic_ids import NO_CODE, SemanticIds
from lastword.recommender.networks.frozen_lm import FrozenLm
from lastword.recommender.networks.semantic_lm import SemanticLmNetwork, SemanticLmSettings
from lastword.recommender.networks.weights import loaded
from lastword.recommender.parts import Scorer
from lastword.recommender.retrievers.text import TextSimilarity
from lastword.recommender.threads import best_device

_BLANK = np.array([-1])
# Candidates decoded at a time: more would fall out of the processor's cache.
_DECODED_AT_ONCE = 800


def described(needs: Mapping[str, Any], rows: Rows) -> Floats:
    """The vectors that semantic ids quantise."""
    tables = [needs[role].vectors[rows] for role in ("collaborative", "text") if role in needs]
    if "graph" in needs:
        tables.append(needs["graph"].vectors_of(rows))
    return np.hstack(tables)


class SemanticLm(Scorer):
    settings_type = SemanticLmSettings
    features = ("lm", "lm_first_code", "lm_counter")
    borrows = ("graph",)

    def __init__(self, stored: StoredPart, catalog: Catalog, needs: Mapping[str, Any]) -> None:
        self._settings = stored.settings(SemanticLmSettings)
        self._needs = needs
        self._text: TextSimilarity | None = needs.get("text")
        codebooks = stored.tensors["codebooks"]
        network = SemanticLmNetwork(self._settings, codebooks.shape[2])
        self._lm = FrozenLm(loaded(network, stored.group("network"), best_device()))
        ids = stored.item_table("ids", catalog, NO_CODE).astype(np.int64)
        self.semantic_ids = SemanticIds(codebooks, ids)
        self._text_hashes = stored.item_table("text_hashes", catalog, -1) if self._text else None
        self.follow(catalog)

    def follow(self, catalog: Catalog) -> None:
        ids = self.semantic_ids.ids
        if self._text and self._text_hashes is not None:
            rows = self._text.changed_since(self._text_hashes)
            self._text_hashes = self._text.hashes
        else:
            rows = np.r_[np.flatnonzero(ids[:, 0, 0] == NO_CODE), len(ids) : len(catalog)]
        if len(rows):
            vectors = described(self._needs, rows)
            self.semantic_ids = self.semantic_ids.assigned(rows, vectors)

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
