"""What any reader makes of the state and a message. None of it is trusted until it is checked."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field

from lastword.assistant.chat.state import Constraints, Sort

Intent = Literal[
    "search", "refine", "similar", "lookup", "recommend", "bought", "service", "goodbye", "restart"
]
_Names = Annotated[
    list[str],
    # Only an LLM is held to a length, as it may repeat a name until its answer is cut off.
    Field(description="As the shopper or the state wrote them.", json_schema_extra={"maxItems": 8}),
]


class NextState(BaseModel):
    """This is also the schema of an LLM's answer, so no field has a default."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    intent: Intent
    product: str
    brands: _Names
    not_brands: _Names
    without: _Names
    max_price: float | None  # first, as a small LLM puts any amount in the first place it can
    min_price: float | None
    sort: Sort
    item: int | None = Field(description="The place, from 1, of the listed item that is meant.")
    then: Literal["none", "cheaper", "dearer", "not-that-item", "not-these"]
    liked: _Names
    disliked: _Names

    @classmethod
    def unchanged(cls, wanted: Constraints) -> Self:
        return cls(
            intent="refine",
            product=wanted.wanted,
            brands=wanted.brand,
            not_brands=wanted.not_brand,
            without=wanted.without,
            min_price=wanted.price and wanted.price.min,
            max_price=wanted.price and wanted.price.max,
            sort=wanted.sort,
            item=None,
            then="none",
            liked=[],
            disliked=[],
        )
