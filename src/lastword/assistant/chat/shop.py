"""All that a turn knows of the shop."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from lastword.artifacts.models import Model
from lastword.assistant.chat.brands import Brands
from lastword.assistant.chat.money import Money
from lastword.assistant.words import telling_stems
from lastword.core.arrays import Floats, Rows
from lastword.core.errors import InputError
from lastword.core.workspace import Workspace
from lastword.data.catalog import Catalog
from lastword.data.dataset import Dataset
from lastword.data.history import History
from lastword.data.values import Candidates, Query
from lastword.llm.backends import Backends
from lastword.pipeline.loader import ModelLoader
from lastword.pipeline.retrieval import Retrieval
from lastword.pipeline.stages import Decider
from lastword.search.item_search import ItemSearch

_TITLE_TOKENS, _MOST_MODELS = 64, 8


@dataclass(frozen=True)
class Shop:
    catalog: Catalog
    search: ItemSearch
    brands: Brands
    money: Money
    reranker: Decider | None = None

    def titled(self, text: str) -> Rows:
        rows = self.search.words.titled(text)
        return rows[self.catalog.visible[rows]]

    def is_a_brands_own(self, name: str) -> bool:
        """Whether most of the items that use this name are by the brand of that name."""
        words = self.search.words
        own = self.catalog.matching({"brand": [*self.brands.spellings(name, words)]})
        return bool(own.sum() > (~own[words.rows_with(name)]).sum())

    def title_spans(self, tokens: Sequence[str]) -> Iterator[slice]:
        """Where these tokens are an item's whole title, of two words or more."""
        start = 0
        while start < len(tokens):
            ends = range(min(start + _TITLE_TOKENS, len(tokens)), start + 1, -1)
            for end in ends if tokens[start].isalnum() else ():
                words = [token for token in tokens[start:end] if token.isalnum()]
                is_whole = tokens[end - 1].isalnum() and len(self.titled("".join(words)))
                if is_whole and len(words) > 1 and telling_stems(" ".join(words)):
                    yield slice(start, end)
                    start = end - 1
                    break
            start += 1

    def reranked(self, wish: str, rows: Rows, scores: Floats) -> tuple[Rows, Floats]:
        found = Candidates(rows, scores, np.empty((len(rows), 0), np.float32))
        query = Query(History.of(), scenario="search", words=wish)
        (ranking,) = self.reranker.decide([query], [found]) if self.reranker else [None]
        return (ranking.rows, ranking.scores) if ranking else (rows, scores)


class Shops:
    """Loads each model's search, and follows the catalog at the cost of what changed."""

    def __init__(self, workspace: Workspace, dataset: Dataset, backends: Backends) -> None:
        self._workspace, self._backends = workspace, backends
        self._currency = dataset.manifest.notes.get("currency")
        self._loaded: tuple[ModelLoader, Brands] | None = None
        self._by_words: ItemSearch | None = None
        self._models: dict[str, Model] = {}

    def of(self, catalog: Catalog, model: Model) -> Shop:
        if not catalog.has_text:
            raise InputError("Chat needs items with text. Import the dataset with --items FILE.")
        if self._loaded is None:
            self._loaded = ModelLoader(self._workspace, catalog, self._backends), Brands(catalog)
        loader, brands = self._loaded
        if loader.catalog is not catalog:
            loader.follow(catalog)
            brands.follow(catalog)
        self._models.pop(model.model_version, None)
        self._models[model.model_version] = model
        if len(self._models) > _MOST_MODELS:
            del self._models[next(iter(self._models))]
            loader.keep_only(self._models.values())
        own = model.scenarios.get("search")
        search = own and getattr(loader.part(own.retriever), "item_search", None)
        if not search:  # by words alone, as no shopper is to wait for a catalog to be encoded
            search = (self._by_words or ItemSearch.by_words(catalog)).following(catalog)
            self._by_words = search
        reranker = loader.part(own.decider) if own and own.decider else None
        money = Money(self._currency and str(self._currency), model.assistant.currency)
        return Shop(catalog, search, brands, money, reranker)

    def retrieval(self, model: Model) -> Retrieval:
        assert self._loaded is not None
        return self._loaded[0].retrieval(model)
