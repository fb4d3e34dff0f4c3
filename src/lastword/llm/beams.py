"""Beam search for many prompts at once, over any model that can name its likeliest next tokens."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from lastword.core.arrays import Rows
from lastword.llm.constraints import Constraint


class Ask(NamedTuple):
    prompt: int
    written: tuple[int, ...]
    """Empty, or what was asked about in the call before and at least one token more."""
    allowed: Rows | None
    wanted: int


NextTokens = Callable[[Sequence[Ask]], list[dict[int, float]]]
"""For each ask, the log-probabilities of at least its `wanted` likeliest allowed tokens."""


class Beam(NamedTuple):
    score: float
    written: tuple[int, ...]


@dataclass
class Search:
    live: list[Beam] = field(default_factory=lambda: [Beam(0.0, ())])
    finished: list[Beam] = field(default_factory=list)
    tokens_written: int = 0

    def advance(self, grown: list[Beam], width: int, ends: Collection[int]) -> None:
        self.live = []
        for beam in sorted(grown, reverse=True):
            if len(self.live) == width:
                break
            (self.finished if beam.written[-1] in ends else self.live).append(beam)
            self.tokens_written += 1
        self.finished = sorted(self.finished, reverse=True)[:width]
        if len(self.finished) == width:  # scores only fall, so these can't catch up
            self.live = [beam for beam in self.live if beam.score > self.finished[-1].score]

    def jump(self, forced: Sequence[int]) -> None:
        """A lone beam has no rival to be scored against, so these share the next pass."""
        self.live = [Beam(score, (*written, *forced)) for score, written in self.live]
        self.tokens_written += len(forced)

    def best(self, width: int) -> list[Beam]:
        """Beams that ran out of tokens come after those that ended."""
        return [*self.finished, *self.live][:width]


def beam_search(
    next_tokens: NextTokens,
    constraints: Sequence[Constraint | None],
    width: int,
    max_tokens: int,
    ends: Collection[int],
) -> list[Search]:
    """Ranks by summed log-probability. `constraints` has one entry for each prompt."""
    searches = [Search() for _ in constraints]
    for _ in range(max_tokens):
        beams = [
            (place, beam)
            for place, search in enumerate(searches)
            for beam in search.live
            if len(beam.written) < max_tokens
        ]
        if not beams:
            break
        asks = [
            Ask(place, beam.written, _allowed(constraints[place], beam), width)
            for place, beam in beams
        ]
        grown: list[list[Beam]] = [[] for _ in searches]
        for (place, beam), options in zip(beams, next_tokens(asks), strict=True):
            likeliest = sorted(options, key=options.__getitem__, reverse=True)[:width]
            grown[place] += [Beam(beam.score + options[t], (*beam.written, t)) for t in likeliest]
        for search, own, constraint in zip(searches, grown, constraints, strict=True):
            search.advance(own, width, ends)
            if constraint and width == 1 and search.live:
                search.jump(constraint.forced(search.live[0].written))
    return searches


def _allowed(constraint: Constraint | None, beam: Beam) -> Rows | None:
    return None if constraint is None else constraint.after(beam.written)
