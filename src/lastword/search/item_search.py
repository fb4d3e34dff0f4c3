"""Finds the items that a text asks for, by its words and by its meaning. It needs no torch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from lastword.core.arrays import NO_ROWS, Floats, Rows, best_first, distinct
from lastword.data.allowed import Allowed
from lastword.data.catalog import Catalog
from lastword.search.word_index import BY_ID, Listing, WordIndex, WordMatch

if TYPE_CHECKING:
    from lastword.search.vector_index import Index

Encode = Callable[[Sequence[str]], Floats]

_WORD_WEIGHT = 0.3  # against a cosine, which differs less from item to item
_NAMED_STEP = 10.0
_LEAST, _LEAST_BY_MEANING = 0.36, 0.45
"""The score of a match. Any jumble of letters has a cosine near 0.4 with some model number."""
_MARGIN = 0.3
"""How far below the best item a match may be. So a stove is no answer to `tent` under $50."""
_PROBED = 16


@dataclass(frozen=True)
class Meanings:
    """The vectors of training, and beside them those of the items that changed since."""

    index: "Index"
    encode: Encode
    later_rows: Rows = field(default_factory=lambda: NO_ROWS)
    """Sorted."""
    later_vectors: Floats | None = None

    def with_texts(self, rows: Rows, texts: Sequence[str]) -> "Meanings":
        vectors = self.encode(texts)
        if self.later_vectors is not None:
            vectors = np.concatenate([vectors, self.later_vectors])
        rows, newest = np.unique(np.concatenate([rows, self.later_rows]), return_index=True)
        return replace(self, later_rows=rows, later_vectors=vectors[newest])

    def vectors(self, rows: Rows) -> Floats:
        vectors = self.index.vectors.take(rows, axis=0, mode="clip")
        if self.later_vectors is not None:
            later = np.isin(rows, self.later_rows)
            vectors[later] = self.later_vectors[self.later_rows.searchsorted(rows[later])]
        return vectors

    def nearest(self, vector: Floats, allowed: Allowed, depth: int) -> Rows:
        size = len(self.index.known)
        within = (
            allowed if len(allowed.mask) <= size else replace(allowed, mask=allowed.mask[:size])
        )
        (rows,) = self.index.search(vector[None], [within], [depth])
        if self.later_vectors is None:
            return rows
        later = self.later_rows[best_first(self.later_vectors @ vector)]
        return np.concatenate([rows, allowed.first(later, depth)])


@dataclass(frozen=True)
class Searched:
    """One text, against one snapshot of the catalog."""

    words: WordMatch
    meanings: Meanings | None
    vector: Floats | None
    least: float = _LEAST

    def closeness(self, rows: Rows) -> Floats:
        if self.meanings is None or self.vector is None:
            return np.zeros(len(rows), np.float32)
        return self.meanings.vectors(rows) @ self.vector

    def relevance(self, rows: Rows) -> Floats:
        weight = 1.0 if self.meanings is None else _WORD_WEIGHT
        return self.closeness(rows) + np.float32(weight) * self.words.scores[rows]

    def scores(self, rows: Rows) -> Floats:
        """Relevance, with what the text names outright far ahead."""
        return self.relevance(rows) + np.float32(_NAMED_STEP) * self.words.named[rows]

    def nearest(self, allowed: Allowed, depth: int) -> Rows:
        """The best by words, by meaning and by name, whether they match or not."""
        words = self.words
        rows = np.flatnonzero((words.scores > 0) | (words.named > 0))
        rows = rows[allowed.permits(rows)]
        found = [rows[best_first(words.scores[rows] + _NAMED_STEP * words.named[rows])[:depth]]]
        if self.meanings is not None and self.vector is not None:
            found.append(self.meanings.nearest(self.vector, allowed, depth))
        return distinct(np.concatenate(found))

    def matches(self, allowed: Allowed, depth: int) -> Rows:
        """Best first."""
        rows, words = self.nearest(allowed, depth), self.words
        least = np.where(words.scores[rows] > 0, self.least, max(self.least, _LEAST_BY_MEANING))
        sure = words.complete[rows] | (words.named[rows] > 0)
        rows = rows[sure | (self.relevance(rows) >= least)]
        return rows[best_first(self.scores(rows))[:depth]]


@dataclass(frozen=True)
class ItemSearch:
    """Immutable. `following` gives that of a later catalog."""

    catalog: Catalog
    words: WordIndex
    meanings: Meanings | None = None

    @classmethod
    def by_words(cls, catalog: Catalog) -> "ItemSearch":
        """For a model that has no search part."""
        rows = np.arange(len(catalog))
        words = WordIndex("english").with_listings(listings(catalog, rows), rows, len(catalog))
        return cls(catalog, words)

    def following(self, catalog: Catalog, changed: Rows | None = None) -> "ItemSearch":
        """Only the items with a `changed` text are read."""
        if catalog is self.catalog and changed is None:
            return self
        changed = catalog.texts_changed_since(self.catalog) if changed is None else changed
        if not len(changed):
            return replace(self, catalog=catalog)
        # Segments of a like size merge, so there are few, and an item is seldom read again.
        segments, rows = list(self.words.segments), changed
        while len(segments) > 1 and len(segments[-1].rows) <= 2 * len(rows):
            rows = np.union1d(rows, segments.pop().rows)
        words = replace(self.words, segments=tuple(segments))
        words = words.with_listings(listings(catalog, rows), rows, len(catalog))
        texts = [catalog.texts[row] for row in changed.tolist()]
        return ItemSearch(
            catalog, words, self.meanings and self.meanings.with_texts(changed, texts)
        )

    def search(self, text: str, catalog: Catalog | None = None) -> Searched:
        """`catalog` says what is visible, if it is another snapshot than the one followed."""
        words = self.words.match(text)
        rows = self.catalog.rows_of([text.strip()])
        words.named[rows[rows >= 0]] = BY_ID + 1  # two ids may differ in case alone
        searched = Searched(words, None, None)
        if self.meanings and any(map(str.isalnum, text)):
            searched = Searched(words, self.meanings, self.meanings.encode([words.text])[0])
        best = searched.nearest(Allowed((catalog or self.catalog).visible, NO_ROWS), _PROBED)
        top = float(searched.relevance(best).max(initial=0))
        if searched.meanings is None:
            return replace(searched, least=max(_LEAST, (1 - _MARGIN) * min(top, 1)))
        return replace(searched, least=max(_LEAST, top - _MARGIN))

    def find(self, text: str, limit: int) -> Rows:
        return self.search(text).matches(Allowed(self.catalog.visible, NO_ROWS), limit)


def listings(catalog: Catalog, rows: Rows) -> list[Listing]:
    ids, titles, texts = catalog.ids, catalog.titles, catalog.texts
    return [Listing(ids[row], (titles[row] or "")[:1000], texts[row]) for row in rows.tolist()]
