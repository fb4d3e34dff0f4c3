"""The items that can be recommended, and the one boundary between ids and rows."""

import copy
import difflib
import hashlib
import threading
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from pydantic import BaseModel, ConfigDict, FiniteFloat

from lastword.core.arrays import NO_ROWS, Mask, Rows, grown
from lastword.core.errors import InputError
from lastword.data.field_values import match_key
from lastword.data.filters import ItemFilter
from lastword.data.item_table import (
    ITEM_SCHEMA,
    NAMED_FIELDS,
    TEXT_FIELDS,
    ItemTable,
    Record,
    StoredItems,
    frame_of,
    texts_of,
    values_in,
)
from lastword.data.masks import Masks

__all__ = ["ITEM_SCHEMA", "Catalog", "Item", "ItemChange", "stable_hash"]

_new_rows_lock = threading.Lock()


class Item(BaseModel):
    """An item's fields. Any further field is kept, and can be filtered on."""

    model_config = ConfigDict(extra="allow")

    title: str | None = None
    category: str | None = None
    brand: str | None = None
    price: FiniteFloat | None = None
    description: str | None = None


@dataclass(frozen=True)
class ItemChange:
    """Adds or replaces an item and makes it visible or, with nothing but its id, hides it."""

    item_id: str
    item: Item | None
    patch: dict[str, Any] | None = None
    """Changes only these fields, `hidden` among them; null removes one. With a patch, `item` is
    put only if the catalog lacks it."""
    vacant: bool = False
    """Only keeps a row for an unknown item, which stays unknown until it is put."""


def stable_hash(text: str) -> int:
    """63 bits that are the same in every process and release."""
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest()) >> 1


class Catalog:
    """An immutable snapshot. `changed` gives the next one, in which no item's row has moved.

    Snapshots share all that an edit leaves alone. Only a new item or a new text copies lists.
    """

    def __init__(self, frame: pl.DataFrame) -> None:
        self.ids: list[str] = frame["item_id"].to_list()
        self.titles: list[str | None] = frame["title"].to_list()
        self.visible: Mask = ~frame["hidden"].to_numpy()
        self._frame: pl.DataFrame | None = frame
        self._table = ItemTable(StoredItems(frame), len(frame))
        self._rows = dict(zip(self.ids, range(len(self.ids)), strict=True))  # later items' too
        self._vacant: frozenset[str] = frozenset()
        self._texts = _Texts(self._table)
        self._masks = Masks()

    def __len__(self) -> int:
        return len(self.ids)

    def __contains__(self, item_id: str) -> bool:
        return self._row(item_id) >= 0 and item_id not in self._vacant

    def rows_of(self, item_ids: Iterable[str]) -> Rows:
        """The row of each id, and -1 for an unknown one."""
        known, vacant = self._rows, self._vacant
        rows = np.array([-1 if i in vacant else known.get(i, -1) for i in item_ids], np.int64)
        if len(known) > len(self):
            rows[rows >= len(self)] = -1
        return rows

    def ids_of(self, rows: Rows) -> list[str]:
        return [self.ids[row] for row in rows.tolist()]

    def item(self, item_id: str) -> Item:
        record = self._table.record(self._rows[item_id])
        return Item.model_validate({name: record[name] for name in record if name != "item_id"})

    def field(self, name: str, row: int) -> Any:
        return self._table.record(row).get(name)

    def values_of(self, name: str, row: int) -> frozenset[str]:
        """Each value that an item has in a field, as the text by which a filter matches it."""
        return frozenset(map(match_key, values_in(self._table.record(row), name))) - {""}

    def is_hidden(self, item_id: str) -> bool:
        return not self.visible[self._rows[item_id]]

    @property
    def frame(self) -> pl.DataFrame:
        """After an edit it is built anew, so it is not for use while serving."""
        if self._frame is None:
            self._frame = self._table.as_frame().with_columns(hidden=pl.Series(~self.visible))
        return self._frame

    @property
    def texts(self) -> list[str]:
        """What a text encoder reads of each item; empty where there is nothing to read."""
        return self._texts.values

    @property
    def has_text(self) -> bool:
        return any(self.texts)

    @property
    def has_titles(self) -> bool:
        return any(title and title.strip() for title in self.titles)

    @property
    def field_names(self) -> frozenset[str]:
        """Every field that a filter can name."""
        return self._table.stored.names | self._table.added_names

    def require_field(self, name: str, place: str = "filter") -> None:
        if name not in NAMED_FIELDS and name not in self.field_names:
            known = sorted(self.field_names)
            close = difflib.get_close_matches(name[:100], [n[:100] for n in known[:500]], n=1)
            listed = ", ".join(known[:30])[:1000]
            hint = f"Did you mean {close[0]!r}?" if close else f"Use one of: {listed}."
            raise InputError(f"{place}: no item has the field {name[:100]!r}. {hint}")

    def check_filter(self, conditions: ItemFilter, place: str = "filter") -> None:
        """Refuses an unknown field, and a condition that is of another type than its field."""
        for name, condition in conditions.items():
            self.require_field(name, place)
            if mismatch := self._masks.mismatch(self._table, name, condition):
                raise InputError(f"{place}: {name[:100]!r} can't be compared with {mismatch}")

    def matching(self, *filters: ItemFilter | None) -> Mask:
        """Which items are visible and meet every filter. The mask is shared: don't write."""
        given = [conditions for conditions in filters if conditions]
        return self._masks.matching(self._table, self.visible, given) if given else self.visible

    def only(self, mask: Mask) -> "Catalog":
        """The same rows and indexes, with the items outside the mask hidden."""
        narrowed = copy.copy(self)
        narrowed.visible, narrowed._frame = self.visible & mask, None
        return narrowed

    def forked(self) -> "Catalog":
        """For one who applies the same changes apart, and would keep mending shared masks."""
        fork = copy.copy(self)
        fork._masks = Masks()
        return fork

    def taken(self, rows: Rows) -> "Catalog":
        """Another catalog, of just these items."""
        return Catalog(self.frame[rows])

    def same_texts(self, other: "Catalog") -> bool:
        """Whether it is sure that no item is new, or has a new title, brand, category or text."""
        return self._texts is other._texts

    def texts_changed_since(self, earlier: "Catalog") -> Rows:
        """The items that are new, or have another of `texts` or of `titles`."""
        if self.same_texts(earlier):
            return NO_ROWS
        texts, before = self.texts, earlier.texts
        rows = [
            row
            for row in self._table.rows_unlike(earlier._table)
            if row >= len(before)
            or (texts[row], self.titles[row]) != (before[row], earlier.titles[row])
        ]
        return np.array(rows, np.int64)

    def changed(self, changes: Sequence[ItemChange]) -> "Catalog":
        """New items take rows in order of first mention, however the changes are batched."""
        new_rows: dict[str, int] = {}
        records: dict[int, Record] = {}
        shown: dict[int, bool] = {}
        vacancies: dict[str, bool] = {}
        for change in changes:
            item_id, patch = change.item_id, change.patch
            row = new_rows.get(item_id, self._row(item_id))
            is_known = row >= 0 and not vacancies.get(item_id, item_id in self._vacant)
            is_put = change.item is not None and (patch is None or not is_known)
            if is_put or (change.vacant and row < 0):
                if row < 0:
                    row = new_rows[item_id] = len(self) + len(new_rows)
                records[row] = dict(change.item or Item()) | {"item_id": item_id}
                shown[row], vacancies[item_id], is_known = is_put, not is_put, is_put
            if is_known and patch is not None:
                records[row] = _patched(records.get(row) or self._table.record(row), patch)
                if "hidden" in patch:
                    shown[row] = not patch["hidden"]
            elif is_known and change.item is None and not change.vacant:
                shown[row] = False
        return self._with(new_rows, records, shown, vacancies) if records or shown else self

    def _with(
        self,
        new_rows: Mapping[str, int],
        records: Mapping[int, Record],
        shown: Mapping[int, bool],
        vacancies: Mapping[str, bool],
    ) -> "Catalog":
        before = {row: self._table.record(row) for row in records if row < len(self)}
        records = {row: record for row, record in records.items() if record != before.get(row)}
        later = copy.copy(self)
        later._table, later._frame = self._table.edited(records), None
        if new_rows:
            later.ids = [*self.ids, *new_rows]
            with _new_rows_lock:
                if len(self._rows) > len(self):  # another snapshot has given those rows away
                    later._rows = dict(zip(self.ids, range(len(self)), strict=True))
                later._rows.update(new_rows)
        if flipped := {i for i, vacant in vacancies.items() if vacant != (i in self._vacant)}:
            later._vacant = self._vacant ^ flipped
        if new_rows or any(self.visible[row] != is_shown for row, is_shown in shown.items()):
            later.visible = grown(self.visible, len(later))
            later.visible[list(shown)] = list(shown.values())
        reworded = {
            row: record
            for row, record in records.items()
            if row not in before or any(record[name] != before[row][name] for name in TEXT_FIELDS)
        }
        if reworded:
            titles = [record["title"] for record in reworded.values()]
            later.titles = _replaced(self.titles, len(later), reworded, titles)
            later._texts = self._texts.changed(later._table, reworded)
        return later

    def _row(self, item_id: str) -> int:
        row = self._rows.get(item_id, -1)
        return row if row < len(self.ids) else -1


class _Texts:
    """Snapshots share one for as long as no text changes."""

    def __init__(self, table: ItemTable) -> None:
        self._table = table

    @cached_property
    def values(self) -> list[str]:
        return texts_of(self._table.as_frame())

    def changed(self, table: ItemTable, records: Mapping[int, Record]) -> "_Texts":
        later = _Texts(table)
        if "values" in vars(self):
            texts = texts_of(frame_of(records.values()))
            later.values = _replaced(self.values, table.size, records, texts)
        return later


def _patched(record: Record, patch: Mapping[str, Any]) -> Record:
    removed = {"hidden", *(name for name in patch if patch[name] is None)} - {*NAMED_FIELDS}
    merged = {**record, **patch, "item_id": record["item_id"]}
    return {name: value for name, value in merged.items() if name not in removed}


def _replaced(values: list[Any], size: int, rows: Iterable[int], new: Iterable[Any]) -> list[Any]:
    values = values + [None] * (size - len(values))
    for row, value in zip(rows, new, strict=True):
        values[row] = value
    return values
