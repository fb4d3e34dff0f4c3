"""The roles that a trained part can play. Parts take batches and keep no user state."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

from lastword.artifacts.parts import COLLABORATIVE, TEXT, Need, Part, Traits
from lastword.core.arrays import NO_ROWS, Floats, Mask, Rows, best_first, looked_up
from lastword.data.allowed import Allowed
from lastword.data.values import Ablation, Candidates, Context, Query, Ranking


class Retriever(Part, ABC):
    features: ClassVar[tuple[str, ...]]
    """The columns of `evidence`. The first is the retriever's own score."""

    def can_answer(self, query: Query) -> bool:
        """Whether the query tells this retriever anything. With none that can, it falls back."""
        return self.can_read(query.history.sequence)

    def states(self, queries: Sequence[Query], context: Context) -> Sequence[Any]:
        """One for each query, which only this retriever interprets."""
        return self.read([query.history.sequence for query in queries])

    def can_read(self, history: Rows) -> bool:
        """`can_answer`, for a retriever that reads only the history's items."""
        return len(history) > 0

    def read(self, histories: Sequence[Rows]) -> Sequence[Any]:
        """`states`, for a retriever that reads only the history's items."""
        return histories

    @abstractmethod
    def search(
        self, states: Sequence[Any], allowed: Sequence[Allowed], depths: Sequence[int]
    ) -> list[Rows]:
        """For each state, up to its depth of the best allowed items."""

    @abstractmethod
    def evidence(self, state: Any, rows: Rows) -> Floats:
        """The features of any catalog items, whoever proposed them."""

    def item_vectors(self, rows: Rows) -> Floats | None:
        """Unit vectors that say which items are alike, if the retriever has any."""
        return None


class FeatureSource(Retriever):
    """Proposes nothing, and gives a merger evidence on what the others propose."""

    def can_read(self, history: Rows) -> bool:
        return False

    def search(
        self, states: Sequence[Any], allowed: Sequence[Allowed], depths: Sequence[int]
    ) -> list[Rows]:
        return [NO_ROWS] * len(states)


class Listed(NamedTuple):
    rows: Rows
    """Sorted."""
    evidence: Floats


class ListingRetriever(Retriever):
    """Its state is `Listed`: the few items that it has evidence on. All others get zeros."""

    def search(
        self, states: Sequence[Any], allowed: Sequence[Allowed], depths: Sequence[int]
    ) -> list[Rows]:
        return [
            permitted.first(state.rows[best_first(state.evidence[:, 0])], depth)
            for state, permitted, depth in zip(states, allowed, depths, strict=True)
        ]

    def evidence(self, state: Any, rows: Rows) -> Floats:
        return looked_up(state.rows, state.evidence, rows)


class Fallback(Retriever):
    """Has a list for everyone, so it answers strangers and fills short lists. It loads no torch."""

    @abstractmethod
    def best(self, context: Context, query: Query, allowed: Allowed) -> tuple[Rows, Floats]:
        """Up to `k` allowed items and their scores, best first."""


class Merger(Part, ABC):
    @abstractmethod
    def score(self, query: Query, evidence: Floats) -> Floats:
        """One score for each candidate, from all retrievers' evidence."""

    @abstractmethod
    def is_new(self, rows: Rows, evidence: Floats) -> Mask:
        """Which items came after training, and are to get the places that their text earns."""


class Decider(Part, ABC):
    generates: ClassVar[bool] = False
    """Whether it picks from the whole catalog, and so needs no candidates."""
    wraps: ClassVar[bool] = False
    """Whether it is some part's `wrapper`, which no recipe names."""
    learns_from_candidates: ClassVar[bool] = False
    """Whether its trainer gets the retrieval stage."""
    ablations: tuple[Ablation, ...] = ()
    """Those that it knows. One whose LM decides alone has none."""
    reads_attributes: ClassVar[bool] = False
    """Whether it reads `Query.about`."""
    backend: str | None = None
    """Where its pretrained LLM runs, if the recipe can choose."""

    def decide(
        self,
        queries: Sequence[Query],
        retrieved: Sequence[Candidates | None],
        ablation: Ablation | None = None,
    ) -> list[Ranking | None]:
        """A ranking for each query, or None where there is nothing to decide."""
        decided: list[Ranking | None] = [None] * len(queries)
        asked = {
            place: found
            for place, (query, found) in enumerate(zip(queries, retrieved, strict=True))
            if found is not None
            and (self.can_read(query.history.sequence) if self.generates else len(found.rows))
        }
        if asked:
            rankings = self.rank([queries[place] for place in asked], [*asked.values()], ablation)
            for place, ranking in zip(asked, rankings, strict=True):
                decided[place] = ranking
        return decided

    def can_read(self, history: Rows) -> bool:
        """Whether a decider that generates has anything to go on."""
        return len(history) > 0

    @abstractmethod
    def rank(
        self, queries: Sequence[Query], retrieved: Sequence[Candidates], ablation: Ablation | None
    ) -> list[Ranking]:
        """Every query here has a history and, unless the decider generates, a candidate."""


class LikeJudge(ABC):
    """A decider that also says whether a user will like an item."""

    like_above: float
    """The rating above which an item counts as liked."""

    @abstractmethod
    def like_chances(self, histories: Sequence[Rows], liked: Sequence[Mask], items: Rows) -> Floats:
        """For one item for each history, of whose items `liked` says which were."""


class Scorer(Part):
    """A language model that judges candidates. `Blend` makes a decider of it."""

    features: tuple[str, ...]
    """The columns of its scores. The first is the LM's own verdict."""
    wrapper = "blend"
    borrows: ClassVar[tuple[str, ...]] = ()
    """Retrievers that it gets if the recipe has them, beside `collaborative` and `text`."""

    @classmethod
    def builds_on(cls, settings: Any, traits: Traits) -> dict[str, Need]:
        borrowed = {method: Need(method, borrowed=True) for method in cls.borrows}
        return (
            {"collaborative": COLLABORATIVE}
            | ({"text": TEXT} if "text" in traits else {})
            | borrowed
        )

    def judge(
        self, queries: Sequence[Query], retrieved: Sequence[Candidates]
    ) -> list[tuple[Floats, int]]:
        """For each query, whose history may be empty, the features and the tokens used."""
        histories = [query.history.sequence for query in queries]
        return self.score(histories, [found.rows for found in retrieved])

    def score(
        self, histories: Sequence[Rows], candidates: Sequence[Rows]
    ) -> list[tuple[Floats, int]]:
        """`judge`, for a model that reads only the items."""
        raise NotImplementedError
