"""The roles that a trained part can play. Parts take batches and keep no user state."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from pydantic import BaseModel, ConfigDict

from lastword.recommender.arrays import Floats, Mask, Rows
from lastword.recommender.data.catalog import Catalog
from lastword.recommender.pipeline.allowed import Allowed
from lastword.recommender.pipeline.values import Ablation, Candidates, Query, Ranking

if TYPE_CHECKING:
    from lastword.recommender.artifacts.part_files import StoredPart


class Settings(BaseModel):
    """What a recipe may say about a part."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Part(ABC):
    settings_type: ClassVar[type[Settings]] = Settings
    behaviour: ClassVar[int] = 1
    """Raised when training changes, so that stored parts are no longer reused."""

    @abstractmethod
    def __init__(self, stored: "StoredPart", catalog: Catalog, needs: Mapping[str, Any]) -> None:
        """Loads the part for `catalog`, which may differ from the one it was trained on.

        `needs` holds the parts that it builds on, and the LLM back ends as `backends`.
        """

    @classmethod
    def builds_on(cls, settings: Any) -> dict[str, str]:
        """Role to method, for parts to be trained first. Each takes the settings that it knows."""
        return {}

    def prepare_to_follow(self) -> None:  # noqa: B027
        """Loads now whatever `follow` would load at the first change."""

    def follow(self, catalog: Catalog) -> None:  # noqa: B027
        """Takes in new and edited items. Other threads may be running the part meanwhile."""


class Retriever(Part):
    features: ClassVar[tuple[str, ...]]
    """The columns of `evidence`. The first is the retriever's own score."""

    @abstractmethod
    def can_read(self, history: Rows) -> bool:
        """Whether the history tells this retriever anything about the user."""

    @abstractmethod
    def read(self, histories: Sequence[Rows]) -> Sequence[Any]:
        """One state for each history, which only this retriever interprets."""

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


class Merger(Part):
    @abstractmethod
    def score(self, query: Query, evidence: Floats) -> Floats:
        """One score for each candidate, from all retrievers' evidence."""

    @abstractmethod
    def is_new(self, rows: Rows) -> Mask:
        """Which items came after training, and are to get the places that their text earns."""


class Decider(Part):
    generates: ClassVar[bool] = False
    """Whether it picks from the whole catalog, and so needs no candidates."""
    ablations: tuple[Ablation, ...] = ()
    """Those that it knows. One whose LM decides alone has none."""
    backend: str | None = None
    """Where its pretrained LLM runs, if the recipe can choose."""

    def decide(
        self,
        queries: Sequence[Query],
        retrieved: Sequence[Candidates],
        ablation: Ablation | None = None,
    ) -> list[Ranking | None]:
        """A ranking for each query, or None where there is nothing to decide."""
        decided: list[Ranking | None] = [None] * len(queries)
        asked = [
            place
            for place, (query, candidates) in enumerate(zip(queries, retrieved, strict=True))
            if (self.can_read(query.history) if self.generates else len(candidates.rows))
        ]
        if asked:
            rankings = self.rank(
                [queries[place] for place in asked], [retrieved[place] for place in asked], ablation
            )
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
    needs_text: ClassVar[bool] = False
    borrows: ClassVar[tuple[str, ...]] = ()
    """Retrievers that it gets if the recipe has them, beside `collaborative` and `text`."""

    @abstractmethod
    def score(
        self, histories: Sequence[Rows], candidates: Sequence[Rows]
    ) -> list[tuple[Floats, int]]:
        """For each history, which may be empty, the candidates' features and the tokens used."""
