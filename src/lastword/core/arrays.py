"""Array types and helpers that every stage uses."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.int64]
"""Positions in a catalog. Outside ids become rows in `Catalog.rows_of` and nowhere else."""
Floats = NDArray[np.float32]
Mask = NDArray[np.bool_]

NO_ROWS: Rows = np.empty(0, np.int64)
NO_SCORES: Floats = np.empty(0, np.float32)


def best_first(scores: np.ndarray) -> Rows:
    """Positions by falling score; ties keep their order."""
    return np.argsort(-scores, kind="stable")


def distinct(rows: Rows) -> Rows:
    """Sorted. On a few hundred rows, `np.unique` takes several times as long."""
    rows = np.sort(rows)
    return rows[np.concatenate([[True], rows[1:] != rows[:-1]])] if len(rows) > 1 else rows


def end_to_end(lists: Sequence[Rows]) -> tuple[Rows, Rows]:
    """The lists as one, and their lengths."""
    return np.concatenate(lists), np.array([len(rows) for rows in lists])


def first_occurrences(rows: Rows) -> Rows:
    """The positions at which each distinct row first stands, in order."""
    if len(set(rows.tolist())) == len(rows):
        return np.arange(len(rows))
    return np.sort(np.unique(rows, return_index=True)[1])


def unit_length(vectors: np.ndarray) -> Floats:
    """Scales each vector to length one, and leaves zero vectors zero."""
    norms = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return (vectors / np.maximum(norms, 1e-12)).astype(np.float32)


def padded(lists: Sequence[Rows], fill: int = 0, width: int | None = None) -> Rows:
    """One line for each list, filled up to `width`, or else to the longest."""
    table = np.full((len(lists), width or max(map(len, lists))), fill, np.int64)
    for line, rows in zip(table, lists, strict=True):
        line[: len(rows)] = rows
    return table


def taken(table: np.ndarray, places: Rows) -> np.ndarray:
    """The table's lines at these places, and zeros for a place of -1."""
    lines = table[places]
    lines[places < 0] = 0
    return lines


def looked_up(known: Rows, table: np.ndarray, rows: Rows) -> np.ndarray:
    """The lines of a table that has one for each `known` row, which are sorted. Else zeros."""
    if not len(known):
        return np.zeros((len(rows), *table.shape[1:]), table.dtype)
    places = np.minimum(known.searchsorted(rows), len(known) - 1)
    return taken(table, np.where(known[places] == rows, places, -1))


class OpenEnded:
    """A per-item table that gives `fill` for the items that came after it."""

    def __init__(self, table: np.ndarray, fill: float = 0) -> None:
        self._table = grown(table, len(table) + 1, fill)

    def __getitem__(self, rows: Rows) -> np.ndarray:
        return self._table.take(rows, axis=0, mode="clip")


def grown(table: np.ndarray, size: int, fill: float = 0) -> np.ndarray:
    """A copy of a per-item table, with rows of `fill` for the items that came after it."""
    result = np.full((size, *table.shape[1:]), fill, table.dtype)
    result[: len(table)] = table
    return result
