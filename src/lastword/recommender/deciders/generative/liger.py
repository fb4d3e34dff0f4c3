"""LIGER: the written items and all cold ones are ranked together by a dense score."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from pydantic import Field, PositiveInt
from torch import Tensor

from lastword.recommender.arrays import NO_ROWS, NO_SCORES, grown
from lastword.recommender.artifacts.part_files import StoredPart
from lastword.recommender.data.catalog import Catalog
from lastword.recommender.deciders.generative.codes import ItemCodes
from lastword.recommender.deciders.generative.tiger import Tiger, TigerSettings
from lastword.recommender.networks.t5.lanes import Lanes
from lastword.recommender.networks.t5.liger import LigerNetwork
from lastword.recommender.networks.t5.network import Shape
from lastword.recommender.pipeline.allowed import Allowed
from lastword.recommender.pipeline.values import Ablation, Ranking


class LigerSettings(TigerSettings):
    projection_hidden: list[PositiveInt] = Field([256], max_length=16)
    negatives: int = Field(1024, ge=1)
    """Items in each step's dense softmax, drawn from those with a training event."""
    max_steps: int = Field(1000, ge=1)

    def shape(self, vocabulary: int) -> Shape:
        return super().shape(vocabulary).model_copy(update={"words": self.history + 1})

    def network(self, shape: Shape, codes: ItemCodes) -> LigerNetwork:
        return LigerNetwork(shape, codes.source.vectors, self.levels + 1, self.projection_hidden)


class Liger(Tiger):
    settings_type = LigerSettings
    ablations = ("dense-alone",)
    network: LigerNetwork

    def __init__(self, stored: StoredPart, catalog: Catalog, needs: Mapping[str, Any]) -> None:
        super().__init__(stored, catalog, needs)
        self._warm = stored.item_table("warm", catalog)
        self._project()

    def follow(self, catalog: Catalog) -> None:
        if self._codes.source.vectors is not self.network.vectors:
            self.network.vectors = self._codes.source.vectors
            self._project()
        super().follow(catalog)

    @torch.inference_mode()
    def _project(self) -> None:
        described = np.asarray(self.network.vectors.any(axis=1))
        self._units = self.network.units(np.arange(len(described))).cpu().numpy()
        self._cold = np.flatnonzero(described & ~grown(self._warm, len(described)))

    def _ranked(
        self,
        lanes: Lanes,
        memory: Tensor,
        allowed: Sequence[Allowed],
        width: int,
        ablation: Ablation | None,
    ) -> list[Ranking]:
        if ablation == "dense-alone":
            added = np.arange(len(self._units))
            written = [Ranking(NO_ROWS, NO_SCORES, read) for read in lanes.cuts.tolist()]
        else:
            added, written = self._cold, super()._ranked(lanes, memory, allowed, width, None)
        wishes = self.network.wishes(lanes, memory).cpu().numpy()
        rankings = []
        for wish, of_added, each, beams in zip(
            wishes, wishes @ self._units[added].T, allowed, written, strict=True
        ):
            kept = np.flatnonzero(each.permits(added))
            if len(kept) > width:
                kept = kept[np.argpartition(-of_added[kept], width)[:width]]
            rows = np.union1d(beams.rows, added[kept])
            rankings.append(Ranking.by_score(rows, self._units[rows] @ wish, beams.tokens))
        return rankings

    def _untrained(self, shape: Shape) -> LigerNetwork:
        return self.settings.network(shape, self._codes)
