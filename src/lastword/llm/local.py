"""The transformers back end: the model runs in this process."""

import threading
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import accumulate, groupby
from typing import Any

import torch
from torch import Tensor

from lastword.core.arrays import Floats
from lastword.llm.beams import Ask, NextTokens
from lastword.llm.spans import Span, logits_of, spans_of, states_of
from lastword.llm.time_limit import seconds_left
from lastword.llm.token_model import TokenModel
from lastword.llm.vocabulary import Encoded, Segment, Tokens, Vocabulary

_TOKENS_A_PASS = 512
_CACHED_INSTRUCTIONS = 8
# Models take turns, pass by pass, so that all of them together never hold more than one core.
_TURN = threading.Lock()

Reader = Callable[[Any, Sequence[Span], Sequence[int]], Tensor]


class LocalModel(TokenModel):
    backend = "transformers"
    _tokens_at_once = 8192  # whose keys and values are all held

    def __init__(self, network: Any, vocabulary: Vocabulary, identity: str) -> None:
        self.network = network
        self.meter = vocabulary
        self.identity = identity
        self._instructions: dict[Hashable, Span] = {}

    def embed(self, texts: Sequence[str]) -> Floats:
        """The last layer's state at each text's last token. No other back end has it."""
        spans = [Span(Segment(self.meter.ids(text or " ")), None) for text in texts]
        states = []
        for batch in _passes([span] for span in spans):
            states.append(self.run(states_of, batch, batch))
            for span in batch:
                span.memory.clear()
        return torch.cat(states).cpu().numpy()

    def run(self, read: Reader, spans: Sequence[Span], wanted: Sequence[Span]) -> Tensor:
        """What `read` gives at the last token of each `wanted` span."""
        ends = dict(zip(spans, accumulate(span.size for span in spans), strict=True))
        return self.run_at(read, spans, [ends[span] - 1 for span in wanted])

    def run_at(self, read: Reader, spans: Sequence[Span], reads: Sequence[int]) -> Tensor:
        with _TURN, torch.inference_mode():
            seconds_left()
            return read(self.network, spans, reads)

    def _reading(self, prompts: Sequence[Encoded]) -> NextTokens:
        known = dict(self._instructions)
        chains = spans_of(prompts, known)
        scores: dict[Span, Tensor] = {}
        for spans in _passes(chains):
            lasts = [chain[-1] for chain in chains if chain[-1] in spans]
            scores.update(zip(lasts, self.run(logits_of, spans, lasts), strict=True))
        instructions = [(key, span) for key, span in known.items() if span.end == span.size]
        self._instructions = dict(instructions[-_CACHED_INSTRUCTIONS:])
        return _Reading(self, [chain[-1] for chain in chains], scores)


class _Reading:
    """Each prompt's tokens so far. All its beams stand in one span, and see only their own."""

    def __init__(self, model: LocalModel, tips: list[Span], logits: dict[Span, Tensor]) -> None:
        self._model = model
        self._tips = tips
        self._first_logits = [logits[tip] for tip in tips]
        self._lengths = [tip.end for tip in tips]
        self._slots: list[dict[Tokens, list[int]]] = [{(): []} for _ in tips]

    def __call__(self, asks: Sequence[Ask]) -> list[dict[int, float]]:
        if asks[0].written:
            groups = groupby(asks, lambda ask: ask.prompt)
            grown = [self._grown(prompt, [ask.written for ask in own]) for prompt, own in groups]
            spans = [span for span, _ in grown]
            reads = [end - 1 for end in accumulate(size for _, own in grown for size in own)]
            logits = self._model.run_at(logits_of, spans, reads)
        else:
            logits = torch.stack([self._first_logits[ask.prompt] for ask in asks])
        return [
            _likeliest(ask, line) for ask, line in zip(asks, logits.log_softmax(1), strict=True)
        ]

    def _grown(self, prompt: int, beams: list[Tokens]) -> tuple[Span, list[int]]:
        """The tokens of these beams that have not run yet, and how many each has."""
        tip, length, slots = self._tips[prompt], self._lengths[prompt], self._slots[prompt]
        unread = [
            [beam[:end] for end in range(1, len(beam) + 1) if beam[:end] not in slots]
            for beam in beams
        ]
        steps = [written for own in unread for written in own]
        visible = torch.zeros(len(steps), tip.end + len(steps), dtype=torch.bool)
        visible[:, :length] = True
        for place, written in enumerate(steps):
            slots[written] = [*slots[written[:-1]], tip.end + place]
            visible[place, slots[written]] = True
        positions = torch.tensor([length + len(written) - 1 for written in steps])
        segment = Segment(tuple(written[-1] for written in steps))
        self._tips[prompt] = Span(segment, tip, positions, visible)
        return self._tips[prompt], [len(own) for own in unread]


def _likeliest(ask: Ask, scores: Tensor) -> dict[int, float]:
    if ask.allowed is not None:
        scores = scores[ask.allowed]
    best, places = scores.topk(min(ask.wanted, len(scores)))
    tokens = places.tolist() if ask.allowed is None else ask.allowed[places.tolist()].tolist()
    return dict(zip(tokens, best.tolist(), strict=True))


def _passes(chains: Iterable[list[Span]]) -> Iterator[list[Span]]:
    """The spans that have yet to run, in passes that are short enough for the CPU's cache."""
    waiting: list[Span] = []
    for chain in chains:
        waiting += [span for span in chain if not span.memory and span not in waiting]
        if sum(span.size for span in waiting) >= _TOKENS_A_PASS:
            yield waiting
            waiting = []
    if waiting:
        yield waiting
