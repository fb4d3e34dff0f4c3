"""Removes the versions, parts and caches that nothing needs any more."""

import shutil
import time
import uuid
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from lastword.artifacts.models import Model
from lastword.artifacts.part_files import PartManifest
from lastword.artifacts.retention import VersionName, noted_configs
from lastword.core.errors import LastwordError
from lastword.core.locks import locked
from lastword.core.storage import read_document
from lastword.core.workspace import Workspace
from lastword.data.dataset import dataset_names, open_dataset
from lastword.data.erasure import dataset_lock

DEFAULT_KEEP = 3
_RESUMABLE_SECONDS = 2 * 86_400
"""For this long, an interrupted `train` finds its finished parts and its checkpoint again."""
_POINTERS_PER_PART = 8
_LARGEST_ANSWER_CACHE = 2**30
_UNREADABLE = "Nothing was removed, as it may name what is still needed. Restore or delete it."

Models = dict[Path, Model]
"""By their folders."""


class TrainingInProgress(LastwordError):
    """Parts are being made that no model names yet."""


@dataclass(frozen=True)
class Removal:
    kind: str
    path: Path
    size: int


@dataclass(frozen=True)
class Pruned:
    removals: list[Removal]
    notes: list[str]

    @property
    def size(self) -> int:
        return sum(removal.size for removal in self.removals)


def prune(
    workspace: Workspace, dataset: str | None, keep: int = DEFAULT_KEEP, *, dry_run: bool = False
) -> Pruned:
    """Of one dataset, or of all. What any other dataset's models use stays."""
    names = dataset_names(workspace) if dataset is None else [open_dataset(workspace, dataset).name]
    if not names:
        return Pruned([], [f"{workspace.root} has no datasets."])
    with ExitStack() as locks:
        if not locks.enter_context(locked(workspace.parts_lock, wait=False)):
            raise TrainingInProgress(
                "A training is running in this workspace, so nothing was removed. Prune after it."
            )
        for name in names:
            locks.enter_context(dataset_lock(workspace, name))
        notes: list[str] = []
        unused = dict(_unused(workspace, names, keep, notes))
        removals = [Removal(kind, path, size_of(path)) for path, kind in unused.items()]
        for removal in [] if dry_run else removals:
            _remove(removal.path)
    return Pruned(removals, notes)


def _unused(
    workspace: Workspace, names: list[str], keep: int, notes: list[str]
) -> Iterator[tuple[Path, str]]:
    """Each comes before what it needs, so that a kill leaves no model without its parts."""
    models = {
        path.parent: read_document(path, Model, _UNREADABLE)
        for path in workspace.root.glob("models/**/manifest.json")
        if not path.parent.name.startswith(".")
    }
    dropped: Models = {}
    for name in names:
        own = {path: m for path, m in models.items() if workspace.models(name) in path.parents}
        if (configs := noted_configs(workspace, name)) is None:
            notes.append(
                f"Every model of {name!r} stays, as it is unknown which are live. Once "
                "`lastword serve` has started, that is known."
            )
        else:
            dropped |= _unused_models(own, _recently_named(configs, keep), keep)
    kept = [model for path, model in models.items() if path not in dropped]
    for path, model in sorted(dropped.items(), key=lambda pair: pair[1].created, reverse=True):
        yield path, "model version"
        if (records := workspace.records(model.dataset) / model.variant / path.name).exists():
            yield records, "replay records"
    for name in names:
        for path in _unused_dataset_versions(workspace, name, kept, keep):
            yield path, "dataset version"

    used, freed = _parts_of(workspace, kept), _parts_of(workspace, dropped.values())
    stored = {path.parent for path in workspace.parts.glob("[!.]*/manifest.json")}
    gone = {p for p in stored if p.name not in used and (p.name in freed or _is_abandoned(p))}
    yield from ((path, "part") for path in sorted(gone))
    yield from _leftovers(workspace, {path.name for path in stored - gone}, keep)


def _recently_named(configs: list[list[VersionName]], keep: int) -> set[VersionName]:
    """Changes of weights alone don't count. The config that a rollback goes to always does."""
    distinct = list(dict.fromkeys(frozenset(named) for named in reversed(configs)))
    return set[VersionName]().union(*distinct[: max(keep, 2)])


def _unused_models(models: Models, named: set[VersionName], keep: int) -> Models:
    twins = {twin for path in models for twin in _twins(models, path)}
    by_variant = defaultdict(list)
    for path in sorted(models.keys() - twins, key=lambda path: models[path].created):
        by_variant[path.parent].append(path)
    kept = {path for path, model in models.items() if (model.variant, path.name) in named}
    for home, paths in by_variant.items():
        kept.update(paths[-keep:])
        if (home / "newest").exists():
            kept.add(home / (home / "newest").read_text(errors="replace").strip())
    kept |= {twin for path in kept for twin in _twins(models, path)}
    return {path: model for path, model in models.items() if path not in kept}


def _twins(models: Models, path: Path) -> Iterator[Path]:
    while (model := models.get(path)) and (twin := model.split_twin or model.validation_twin):
        yield (path := path.with_name(twin))


def _unused_dataset_versions(
    workspace: Workspace, name: str, models: list[Model], keep: int
) -> list[Path]:
    current = open_dataset(workspace, name)
    needed = {current.fingerprint, *(m.dataset_fingerprint for m in models if m.dataset == name)}
    if (served := workspace.server(name) / "served").exists():
        needed.add(served.read_text(errors="replace").strip())
    manifests = _by_age(current.folder.parent.glob("[!.]*/manifest.json"))
    return [path.parent for path in manifests[:-keep] if path.parent.name not in needed]


def _parts_of(workspace: Workspace, models: Iterable[Model]) -> set[str]:
    found, waiting = set(), [part_id for model in models for part_id in model.parts]
    while waiting:
        if (part_id := waiting.pop()) not in found:
            found.add(part_id)
            if (path := workspace.parts / part_id / "manifest.json").exists():
                waiting += read_document(path, PartManifest, _UNREADABLE).needs.values()
    return found


def _leftovers(workspace: Workspace, parts: set[str], keep: int) -> Iterator[tuple[Path, str]]:
    """Given the parts that stay."""
    pointers, indexes = defaultdict(list), defaultdict(list)
    for path in _by_age(workspace.parts.glob("by-plan/[!.]*")):
        pointers[path.read_text(errors="replace")].append(path)  # a lock file is empty
    for path in _by_age(workspace.root.glob("caches/indexes/[!.]*/")):
        indexes[path.name.rpartition("-")[0]].append(path)
    for part_id, paths in pointers.items():
        spare = paths[:-_POINTERS_PER_PART] if part_id in parts else paths
        yield from ((path, "cache") for path in spare)
    for part_id, paths in indexes.items():
        for path in paths[:-keep] if part_id in parts else paths:
            yield from ((p, "cache") for p in (path, path.with_suffix(".lock")) if p.exists())
    if size_of(workspace.answer_cache) > _LARGEST_ANSWER_CACHE:
        yield workspace.answer_cache, "cache"
    for path in filter(_is_abandoned, workspace.checkpoints.glob("*")):
        yield path, "checkpoint"
    for pattern in ("parts", "caches/*", "models/*/*", "datasets/*/versions"):
        for path in filter(_is_abandoned, workspace.root.glob(f"{pattern}/.tmp-*")):
            yield path, "unfinished write"


def _by_age(paths: Iterable[Path]) -> list[Path]:
    """Oldest first."""
    return sorted(paths, key=lambda path: path.stat().st_mtime_ns)


def _is_abandoned(path: Path) -> bool:
    return time.time() - path.stat().st_mtime > _RESUMABLE_SECONDS


def size_of(path: Path) -> int:
    return sum(file.stat().st_size for file in (path, *path.rglob("*")) if file.is_file())


def _remove(path: Path) -> None:
    """A folder is renamed first, so that no reader finds half of it."""
    if path.is_dir():
        shutil.rmtree(path.rename(path.with_name(f".tmp-{uuid.uuid4().hex}")))
    else:
        path.unlink(missing_ok=True)
