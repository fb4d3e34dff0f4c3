"""What a recipe's `assistant` key may say. It needs no training, and importing it no torch."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue, model_validator

SMALL_LLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
_RETIRED = ("lm_weight", "encoded_items")


class AssistantSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    model: str = Field(SMALL_LLM, min_length=1)
    backend: Literal["auto", "transformers", "vllm", "chat"] = "auto"
    request: dict[str, JsonValue] = Field({}, exclude_if=lambda fields: not fields)
    """Fields to set in a chat endpoint's requests. Null drops one."""
    reader: Literal["auto", "llm", "tagger", "crag"] = "auto"
    """What reads a chat message. `auto` is the LLM, unless that is the small default one."""
    encoder: str = Field("sentence-transformers/all-MiniLM-L6-v2", min_length=1)
    """What the tagger is taught from."""
    personal_weight: float = Field(0.15, ge=0, le=100)
    """Of the variant's order, against how well an item matches the wish."""
    currency: str = Field("$", max_length=8)
    """Stands before prices if the dataset has no currency."""

    @model_validator(mode="before")
    @classmethod
    def _from_stored(cls, fields: Any) -> Any:
        """Models that were stored with two further settings still open."""
        if not isinstance(fields, dict):
            return fields
        asks_no_llm = {"reader": "tagger"} if fields.get("lm_weight") == 0 else {}
        return asks_no_llm | {n: v for n, v in fields.items() if n not in _RETIRED}

    @property
    def chat_reader(self) -> str:
        is_small = self.model == SMALL_LLM and self.backend != "chat"
        return ("tagger" if is_small else "llm") if self.reader == "auto" else self.reader

    @property
    def reader_name(self) -> str:
        """The model that reads chat messages, as a record names it."""
        if self.chat_reader == "tagger":
            return f"the tagger, on {Path(self.encoder).name}"
        return Path(self.model).name
