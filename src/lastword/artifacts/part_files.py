"""A trained part on disk: safetensors, the item ids of its rows, and a checked manifest."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from pydantic import BaseModel
from safetensors.numpy import load_file, save

from lastword.artifacts.models import TrainingCost
from lastword.core.arrays import OpenEnded, Rows
from lastword.core.errors import ArtifactError
from lastword.core.storage import digest, file_digest, publish, read_document, staging_folder
from lastword.core.workspace import Workspace
from lastword.data.catalog import Catalog

SettingsType = TypeVar("SettingsType", bound=BaseModel)
_MAPPED_BYTES = 64 * 2**20
_KINDS = {"F32": "<f4", "F64": "<f8", "F16": "<f2", "I64": "<i8", "I32": "<i4", "BOOL": "?"}
_RETRAIN = "Restore it from a backup, or train the variant again."


class PartManifest(BaseModel):
    format: int = 1
    method: str
    settings: dict[str, Any]
    needs: dict[str, str]
    """Role to id, for the parts that are loaded with this one."""
    files: dict[str, str] = {}
    """File name to SHA-256."""
    cost: TrainingCost = TrainingCost()
    diagnostics: dict[str, Any] = {}

    @property
    def part_id(self) -> str:
        name = self.method.rpartition(":")[2]  # of a user's `module:Class`
        return f"{name}-{digest([self.method, self.settings, self.needs, self.files])}"


@dataclass(frozen=True)
class PartContent:
    """What a trainer gives back to be stored."""

    tensors: Mapping[str, np.ndarray] = field(default_factory=dict)
    item_ids: Sequence[str] = ()
    """Whose each row is, in the tensors that have one for each item."""
    diagnostics: dict[str, Any] = field(default_factory=dict)
    write_more: Callable[[Path], None] | None = None
    reusable: bool = True
    """False for a stand-in, which the next training should try to better."""


@dataclass(frozen=True)
class StoredPart:
    folder: Path
    manifest: PartManifest

    @classmethod
    def open(cls, workspace: Workspace, part_id: str) -> "StoredPart":
        folder = workspace.parts / part_id
        manifest = read_document(folder / "manifest.json", PartManifest, _RETRAIN)
        if manifest.part_id != part_id:
            raise ArtifactError(f"{folder} was edited or holds another part. {_RETRAIN}")
        for name, checksum in manifest.files.items():
            path = folder / name
            if not path.is_file() or file_digest(path) != checksum:
                raise ArtifactError(f"{path} is missing, corrupt or another part's. {_RETRAIN}")
        return cls(folder, manifest)

    @classmethod
    def save(
        cls, workspace: Workspace, manifest: PartManifest, content: PartContent
    ) -> "StoredPart":
        with staging_folder(workspace.parts) as staged:
            tensors = {name: np.ascontiguousarray(t) for name, t in content.tensors.items()}
            (staged / "tensors.safetensors").write_bytes(save(tensors))
            (staged / "items.json").write_text(json.dumps(list(content.item_ids)), "utf-8")
            if content.write_more:
                content.write_more(staged)
            paths = sorted(path for path in staged.rglob("*") if path.is_file())
            files = {path.relative_to(staged).as_posix(): file_digest(path) for path in paths}
            manifest = manifest.model_copy(update={"files": files})
            (staged / "manifest.json").write_text(manifest.model_dump_json(indent=1), "utf-8")
            publish(staged, workspace.parts / manifest.part_id)
        return cls(workspace.parts / manifest.part_id, manifest)

    def settings(self, kind: type[SettingsType]) -> SettingsType:
        return kind.model_validate(self.manifest.settings)

    @property
    def index_cache(self) -> Path:
        return self.folder.parent.parent / "caches" / "indexes"

    @cached_property
    def tensors(self) -> dict[str, np.ndarray]:
        """A large file is mapped, so that processes share it and read only what they use."""
        path = self.folder / "tensors.safetensors"
        return _mapped(path) if path.stat().st_size > _MAPPED_BYTES else load_file(path)

    @cached_property
    def item_ids(self) -> list[str]:
        return json.loads((self.folder / "items.json").read_bytes())

    def group(self, prefix: str) -> dict[str, np.ndarray]:
        """The tensors named `prefix.*`, without the prefix."""
        start = f"{prefix}."
        return {n.removeprefix(start): t for n, t in self.tensors.items() if n.startswith(start)}

    def rows_in(self, catalog: Catalog) -> Rows:
        """Where each stored item stands in `catalog`, or -1."""
        return catalog.rows_of(self.item_ids)

    def places_of(self, catalog: Catalog) -> Rows:
        """Where each of the catalog's items stands in the per-item tensors, or -1."""
        rows, places = self.rows_in(catalog), np.full(len(catalog), -1)
        places[rows[rows >= 0]] = np.flatnonzero(rows >= 0)
        return places

    def open_places(self, catalog: Catalog) -> OpenEnded:
        return OpenEnded(self.places_of(catalog), -1)

    def item_table(self, name: str, catalog: Catalog, fill: float = 0) -> np.ndarray:
        """A per-item tensor in the catalog's order, with `fill` for items it doesn't know."""
        stored, rows = self.tensors[name], self.rows_in(catalog)
        table = np.full((len(catalog), *stored.shape[1:]), fill, stored.dtype)
        table[rows[rows >= 0]] = stored[rows >= 0]
        return table


def _mapped(path: Path) -> dict[str, np.ndarray]:
    """safetensors itself maps only for torch, which a gateway does not load."""
    content = np.asarray(np.memmap(path, np.uint8, "c"))
    start = 8 + int(content[:8].view("<u8")[0])
    entries = json.loads(content[8:start].tobytes())
    entries.pop("__metadata__", None)
    if any(entry["dtype"] not in _KINDS for entry in entries.values()):
        return load_file(path)
    return {
        name: content[start:][slice(*entry["data_offsets"])]
        .view(_KINDS[entry["dtype"]])
        .reshape(entry["shape"])
        for name, entry in entries.items()
    }
