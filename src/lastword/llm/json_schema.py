"""Makes a model write JSON of a given schema, on any back end."""

import json
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, TypeVar

import numpy as np
from pydantic import BaseModel, ValidationError

from lastword.core.arrays import Rows
from lastword.llm.constraints import Constraint
from lastword.llm.interface import BrokenAnswer, LanguageModel, Meter, Prompt

Form = TypeVar("Form", bound=BaseModel)
_ONE_LINE = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}


class JsonSchema(Constraint):
    """A server is sent the `schema`. In this process, llguidance names the tokens that fit it."""

    def __init__(self, schema: dict[str, Any], meter: Meter) -> None:
        self.schema = schema
        self._meter = meter
        self._matcher: Any = None
        self._consumed: tuple[int, ...] = ()

    def after(self, written: Sequence[int]) -> Rows:
        bits = np.frombuffer(self._having_read(written).compute_bitmask(), np.uint8)
        return np.flatnonzero(np.unpackbits(bits, bitorder="little"))

    def forced(self, written: Sequence[int]) -> Sequence[int]:
        """Keys and punctuation, which are most of an answer."""
        return self._having_read(written).compute_ff_tokens()

    def _having_read(self, written: Sequence[int]) -> Any:
        from llguidance import LLMatcher

        if self._matcher is None or tuple(written[: len(self._consumed)]) != self._consumed:
            grammar = LLMatcher.grammar_from_json_schema(self.schema, overrides=_ONE_LINE)
            self._matcher, self._consumed = LLMatcher(_tokenizer(self._meter), grammar), ()
        self._matcher.consume_tokens(list(written[len(self._consumed) :]))
        self._consumed = tuple(written)
        return self._matcher

    @property
    def fingerprint(self) -> str:
        return json.dumps(self.schema)


def fill(lm: LanguageModel, prompt: Prompt, form: type[Form], max_tokens: int) -> Form:
    """Endpoints want each field of a strict schema required, and no further one allowed."""
    constraint = JsonSchema(form.model_json_schema(), lm.meter)
    (answer,) = lm.generate([prompt], max_tokens, constraints=[constraint])
    try:
        return form.model_validate_json("".join(answer.texts[:1]))
    except ValidationError as error:
        raise BrokenAnswer("The LLM's answer was cut short, or broke its schema.") from error


@lru_cache(4)
def _tokenizer(vocabulary: Any) -> Any:
    from llguidance import LLTokenizer

    return LLTokenizer(vocabulary.as_json(), eos_token=min(vocabulary.turn_ends))
