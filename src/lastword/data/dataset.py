"""Datasets on disk: immutable Parquet versions, and a pointer to the current one."""

import hashlib
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import polars as pl
from pydantic import BaseModel

from lastword.core.errors import ArtifactError, InputError
from lastword.core.storage import publish, read_document, staging_folder, write_text
from lastword.core.workspace import Workspace
from lastword.data.catalog import ITEM_SCHEMA, Catalog, stable_hash

EVENT_SCHEMA = pl.Schema(
    {
        "user_id": pl.String(),
        "item_id": pl.String(),
        "timestamp": pl.Int64(),  # epoch milliseconds; null where only the order is known
        "rating": pl.Float64(),
        "review": pl.String(),
        "type": pl.String(),
        "order_id": pl.String(),
        "quantity": pl.Float64(),  # positive, for a return too
        "value": pl.Float64(),  # a purchase line's total
        "event_id": pl.String(),
    }
)
DatasetProtocol = Literal["leave-one-out", "temporal"]
IS_INTEREST = ~pl.col("type").is_in(["return", "dislike"]).fill_null(False)
SAME_EVENT = ("event_id", "user_id", "item_id", "type")
"""An event that has an id, and repeats all of these of an earlier one, is a duplicate."""
_ORDER_COLUMNS = ("order_id", "quantity", "value", "event_id")
_REIMPORT = "Import the dataset again."


class Lineage(BaseModel):
    """Where a version stands in a server's streams. Positions are stream ids, and inclusive."""

    imported_at: int | None = None
    """Epoch milliseconds of the import that the version descends from."""
    event_position: str | None = None
    """Events and merges up to here are folded in."""
    catalog_position: str | None = None
    """Catalog changes up to here are folded in, or lost to a later import."""


class DatasetManifest(BaseModel):
    format: int = 2
    name: str
    fingerprint: str
    created: datetime
    users: int
    items: int
    interactions: int
    guest_events: int = 0
    protocol: DatasetProtocol = "leave-one-out"
    """What `train` and `replay` take by default."""
    lineage: Lineage = Lineage()
    notes: dict[str, Any] = {}
    """What the import counted, was asked for and warned of."""


@dataclass(frozen=True)
class Dataset:
    """One version of a dataset. Tables are read at first use."""

    folder: Path
    manifest: DatasetManifest

    @property
    def name(self) -> str:
        return self.manifest.name

    @property
    def fingerprint(self) -> str:
        return self.manifest.fingerprint

    @cached_property
    def events(self) -> pl.DataFrame:
        """Grouped by user, each user's oldest first. This order, not the timestamp, counts."""
        return _conformed(self._table("events"), EVENT_SCHEMA)

    @cached_property
    def guests(self) -> pl.DataFrame:
        """Events with no user, oldest first. They count for trends and for what goes together."""
        stored = self._table("guests") if self.manifest.guest_events else EVENT_SCHEMA.to_frame()
        return _conformed(stored, EVENT_SCHEMA)

    @cached_property
    def catalog(self) -> Catalog:
        return Catalog(self._table("items"))

    @cached_property
    def users(self) -> pl.DataFrame:
        """`user_id` and any attributes that were imported."""
        return self._table("users")

    def with_catalog(self, catalog: Catalog) -> "Dataset":
        """A copy that has read no table yet, and takes this for its own catalog."""
        copy = replace(self)
        vars(copy)["catalog"] = catalog
        return copy

    def user_record(self, user_id: str | None) -> dict[str, Any]:
        """Empty for an unknown user."""
        ids = self.users["user_id"]  # which are sorted
        place = len(ids) if user_id is None else int(ids.search_sorted(user_id, "left"))
        known = place < len(ids) and ids[place] == user_id
        return self.users.row(place, named=True) if known else {}

    def _table(self, name: str) -> pl.DataFrame:
        path = self.folder / f"{name}.parquet"
        try:
            return pl.read_parquet(path, glob=False)
        except (OSError, pl.exceptions.PolarsError) as error:
            raise ArtifactError(f"{path} can't be read ({error}). {_REIMPORT}") from error


def dataset_names(workspace: Workspace) -> list[str]:
    return sorted(path.parent.name for path in workspace.root.glob("datasets/*/current"))


def open_dataset(workspace: Workspace, name: str, fingerprint: str | None = None) -> Dataset:
    """The current version of a dataset, or the one with that fingerprint."""
    home = workspace.dataset(name)
    if not (home / "current").exists():
        known = ", ".join(dataset_names(workspace)) or "none"
        raise InputError(
            f"There is no dataset {name!r} in {workspace.root} (it has: {known}). "
            f"Make it with `lastword data import {name} --interactions FILE`."
        )
    folder = home / "versions" / (fingerprint or (home / "current").read_text().strip())
    return Dataset(folder, read_document(folder / "manifest.json", DatasetManifest, _REIMPORT))


def save_dataset(
    workspace: Workspace,
    name: str,
    events: pl.DataFrame,
    items: pl.DataFrame | None = None,
    users: pl.DataFrame | None = None,
    notes: dict[str, Any] | None = None,
    *,
    guests: pl.DataFrame | None = None,
    protocol: DatasetProtocol = "leave-one-out",
    lineage: Lineage | None = None,
) -> Dataset:
    """Stores a version and makes it current. Each user's events must come oldest first.

    Optional columns may be missing, and items that only the events name join the catalog.
    """
    events = _conformed(events, EVENT_SCHEMA).sort("user_id", maintain_order=True)
    guests = _conformed(events.clear() if guests is None else guests, EVENT_SCHEMA)
    items = _catalog_frame(pl.concat([events, guests]), items)
    users = events.select("user_id").unique() if users is None else users
    tables = {"events": events, "items": items, "users": users.sort("user_id")}
    if len(guests):
        tables["guests"] = guests.sort("timestamp", maintain_order=True)
    manifest = DatasetManifest(
        name=name,
        fingerprint=_fingerprint(list(tables.values()), protocol),
        created=datetime.now(UTC),
        users=events.filter(IS_INTEREST)["user_id"].n_unique(),
        items=len(items),
        interactions=len(events),
        guest_events=len(guests),
        protocol=protocol,
        lineage=lineage or Lineage(),
        notes=notes or {},
    )
    home = workspace.dataset(name)
    folder = home / "versions" / manifest.fingerprint
    with staging_folder(folder.parent) as staged:
        for table_name, table in tables.items():
            table.write_parquet(staged / f"{table_name}.parquet")
        (staged / "manifest.json").write_text(manifest.model_dump_json(indent=1), "utf-8")
        publish(staged, folder)
    write_text(home / "current", manifest.fingerprint)
    return Dataset(folder, manifest)


def _conformed(frame: pl.DataFrame, schema: pl.Schema) -> pl.DataFrame:
    missing = [pl.lit(None).alias(column) for column in schema if column not in frame.columns]
    return frame.with_columns(missing).select(schema.names()).cast(schema)


def _catalog_frame(events: pl.DataFrame, items: pl.DataFrame | None) -> pl.DataFrame:
    named = _conformed(events.select("item_id").unique(), ITEM_SCHEMA)
    tables = [named] if items is None else [_conformed(items, ITEM_SCHEMA), named]
    frame = pl.concat(tables).unique("item_id", keep="first")
    # Rows in hash order, so that no row hints at when its item appeared.
    hashes = pl.Series([stable_hash(item_id) for item_id in frame["item_id"]], dtype=pl.Int64)
    return frame.with_columns(pl.col("hidden").fill_null(False)).sort(hashes, "item_id")


def _fingerprint(tables: list[pl.DataFrame], protocol: DatasetProtocol) -> str:
    """Hashes the content, as Parquet's bytes differ between library versions.

    Unused order columns are left out, so a benchmark set matches its published records.
    """
    content = hashlib.sha256(b"temporal" if protocol == "temporal" else b"")
    for table in tables:
        unused = [name for name in _ORDER_COLUMNS if name in table and not table[name].count()]
        for chunk in table.drop(unused).iter_slices(100_000):
            content.update(chunk.write_ndjson().encode())
        content.update(b"\0")
    return content.hexdigest()[:16]
