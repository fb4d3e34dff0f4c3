"""Limits on what a model may write."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lastword.core.arrays import Mask, Rows, padded


class Constraint(ABC):
    @abstractmethod
    def after(self, written: Sequence[int]) -> Rows:
        """The tokens that may come next."""

    def forced(self, written: Sequence[int]) -> Sequence[int]:
        """Tokens that must come next, and need no score."""
        return ()

    @property
    @abstractmethod
    def fingerprint(self) -> str: ...


class Trie:
    """Token sequences in sorted order, so that those with one prefix stand side by side."""

    def __init__(self, sequences: Sequence[Sequence[int]]) -> None:
        """Each must finish with a token that ends a line."""
        table = padded([np.array(sequence) for sequence in sequences], fill=-1)
        self.order = np.lexsort(table.T[::-1])
        self.levels = np.ascontiguousarray(table[self.order].T)
        self.fingerprint = hashlib.sha256(table.tobytes()).digest()

    @property
    def depth(self) -> int:
        return len(self.levels)


@dataclass(frozen=True)
class OneOf(Constraint):
    trie: Trie
    permitted: Mask
    """For each of the trie's sequences. The branches that lead only to others are pruned."""

    def after(self, written: Sequence[int]) -> Rows:
        start, end = 0, len(self.permitted)
        for level, token in zip(self.trie.levels, written, strict=False):
            start, end = start + level[start:end].searchsorted([token, token + 1])
        return np.unique(self.trie.levels[len(written), start:end][self._in_order[start:end]])

    @property
    def fingerprint(self) -> str:
        permitted = np.packbits(self.permitted).tobytes()
        return hashlib.sha256(self.trie.fingerprint + permitted).hexdigest()

    @cached_property
    def _in_order(self) -> Mask:
        return self.permitted[self.trie.order]


@dataclass(frozen=True)
class EachOnce(Constraint):
    """These tokens in any order, and then the end."""

    tokens: tuple[int, ...]
    end: int

    def after(self, written: Sequence[int]) -> Rows:
        return np.array([token for token in self.tokens if token not in written] or [self.end])

    @property
    def fingerprint(self) -> str:
        return repr(self)
