"""A network that writes ids, and the decider that searches with it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from lastword.artifacts.part_files import StoredPart
from lastword.artifacts.parts import Part, Settings
from lastword.core.arrays import Rows, grown
from lastword.data.allowed import Allowed
from lastword.data.catalog import Catalog
from lastword.data.values import Ablation, Candidates, Query, Ranking
from lastword.methods.generative.search import search_ids
from lastword.methods.generative.t5.decoding import Decoding
from lastword.methods.generative.t5.lanes import Lanes, Source
from lastword.methods.generative.t5.network import T5, Shape
from lastword.methods.generative.trie import NO_ID, IdTrie
from lastword.nn.settings import Schedule
from lastword.nn.weights import loaded
from lastword.pipeline.stages import Decider

SHAPE_FILE = "shape.json"
_BEAMS_AT_ONCE = 640  # more would fall out of the processor's cache


class SearchSettings(Settings):
    """These leave the network as it is, so changing them costs no training."""

    beams: int = Field(20, ge=1, le=1000)
    """A query whose `k` is larger gets that many."""


class WriterSettings(Schedule, SearchSettings):
    all_positions: bool = True
    """Learns every next item of a window in one pass, for which the encoder can't look ahead."""
    trie_softmax: bool = True
    """Lets only tokens that go on to an item compete, so nothing is spent on learning which do."""
    relative_steps: bool = True
    """Takes `learning_rate` as a share of each tensor's size, as T5's own optimiser does."""
    order_noise: float = Field(0, ge=0, le=100)
    """In training, how many places an item typically strays, so that no window is seen twice."""
    keep_last: bool = Field(False, exclude_if=lambda keeps: not keeps)
    """Keeps the schedule's last weights, which may rank better than the likeliest ones."""
    dropout: float = Field(0.1, ge=0, lt=1)
    batch_size: int = Field(128, ge=1)
    learning_rate: float = Field(0.03, gt=0)


class IdWriter(Part):
    wrapper = "id-search"
    ablations: tuple[Ablation, ...] = ()

    def __init__(self, stored: StoredPart, catalog: Catalog, needs: Mapping[str, Any]) -> None:
        self.settings: Any = stored.settings(self.settings_type)
        shape = Shape.model_validate_json((stored.folder / SHAPE_FILE).read_bytes())
        self.network = loaded(self._untrained(shape), stored.group("network"))
        self._opening = Source.of_text(*stored.tensors["opening"])
        self.trie = IdTrie(self._ids(stored, catalog))

    def follow(self, catalog: Catalog) -> None:
        if len(catalog) > len(self.trie.ids):
            self.trie = IdTrie(grown(self.trie.ids, len(catalog), NO_ID))

    def can_read(self, history: Rows) -> bool:
        return bool((self.trie.ids[history, 0] != NO_ID).any())

    def source(self, history: Rows) -> Source:
        ids = self.trie.ids
        window = history[ids[history, 0] != NO_ID][-self.settings.history :]
        return self._opening.then(ids, window, self.settings.all_positions)

    @torch.inference_mode()
    def write(
        self,
        histories: Sequence[Rows],
        allowed: Sequence[Allowed],
        width: int,
        ablation: Ablation | None = None,
    ) -> list[Ranking]:
        lanes = Lanes.whole([self.source(history) for history in histories])
        return self._ranked(lanes, self.network.encode(lanes), allowed, width, ablation)

    def _ranked(
        self,
        lanes: Lanes,
        memory: Tensor,
        allowed: Sequence[Allowed],
        width: int,
        ablation: Ablation | None,
    ) -> list[Ranking]:
        trie, decoding = self.trie, Decoding(self.network, lanes, memory)
        found = search_ids(
            decoding.next_logits, trie, allowed, width, memory.device, self.settings.trie_softmax
        )
        return [
            Ranking(rows, scores, read + len(rows) * len(trie.levels))
            for (rows, scores), read in zip(found, lanes.cuts.tolist(), strict=True)
        ]

    def _untrained(self, shape: Shape) -> T5:
        return T5(shape)

    def _ids(self, stored: StoredPart, catalog: Catalog) -> Rows:
        return stored.item_table("ids", catalog, NO_ID).astype(np.int64)


class IdSearch(Decider):
    settings_type = SearchSettings
    wraps = generates = True

    def __init__(self, stored: StoredPart, catalog: Catalog, needs: Mapping[str, Any]) -> None:
        self.beams = stored.settings(SearchSettings).beams
        self.writer: IdWriter = needs["lm"]
        self.ablations = self.writer.ablations
        self._catalog = catalog

    def follow(self, catalog: Catalog) -> None:
        self._catalog = catalog

    def can_read(self, history: Rows) -> bool:
        return self.writer.can_read(history)

    def rank(
        self, queries: Sequence[Query], retrieved: Sequence[Candidates], ablation: Ablation | None
    ) -> list[Ranking]:
        catalog, ranked = self._catalog, dict[int, Ranking]()
        widths = np.array([max(self.beams, query.k) for query in queries])
        by_length = np.argsort([len(query.history.sequence) for query in queries], kind="stable")
        for width in set(widths.tolist()):
            alike, step = by_length[widths[by_length] == width], max(1, _BEAMS_AT_ONCE // width)
            for start in range(0, len(alike), step):
                places = alike[start : start + step].tolist()
                histories = [queries[place].history.sequence for place in places]
                allowed = [Allowed.for_query(catalog, queries[place]) for place in places]
                written = self.writer.write(histories, allowed, width, ablation)
                ranked.update(zip(places, written, strict=True))
        return [ranked[place] for place in range(len(queries))]
