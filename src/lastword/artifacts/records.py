"""Replay records: what a model scored offline, under which conditions, and at what cost."""

import logging
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from filelock import FileLock
from pydantic import BaseModel, ConfigDict, Field, model_validator

from lastword.artifacts.models import Model, TrainingCost
from lastword.artifacts.outcomes import Outcomes, decode_ranks, encode_ranks
from lastword.core.errors import ArtifactError, InputError
from lastword.core.ndcg import CUTOFF
from lastword.core.storage import read_document, write_text
from lastword.core.workspace import Workspace
from lastword.data.dataset import open_dataset
from lastword.data.splits import Protocol, SplitName
from lastword.data.timeline import Ask
from lastword.data.values import Seen

log = logging.getLogger(__name__)


class Conditions(BaseModel):
    """Records are comparable when these are equal."""

    model_config = ConfigDict(frozen=True)

    dataset_fingerprint: str
    protocol: Protocol = "leave-one-out"
    split: SplitName = "test"
    seen: Seen = "drop"
    ask: Ask | None = Field(None, exclude_if=lambda value: value is None)
    """When the walk asks for a list."""
    since: int | None = Field(None, exclude_if=lambda value: value is None)
    """Set if the walk left the period's start out."""

    @property
    def usual_protocol(self) -> bool:
        return self.protocol == "leave-one-out"


class Machine(BaseModel):
    """Names no host, user or path, as records are published."""

    processor: str
    cores: int
    memory_gib: float
    gpu: str | None = None
    system: str
    versions: dict[str, str]


class Latency(BaseModel):
    """Of queries that are asked one by one."""

    queries: int
    median_ms: float
    p99_ms: float
    median_interval_ms: tuple[float, float]


class LmUse(BaseModel):
    backend: str | None
    users: int
    tokens: float
    """A request, read and written."""
    invented: float
    repeated: float
    disallowed: float
    """Shares of the items that the LM named. A disallowed one is seen, hidden or filtered out."""
    filled: float
    """The share of the slates' items that came from a lower list."""
    unanswered: float
    """The share of users for whom the LM named no usable item."""


class TargetKind(BaseModel):
    """Repeats, items new to the user, or items new to the shop."""

    asks: int
    share_of_targets: float
    share_of_lists: float
    ndcg: float | None


class Walk(BaseModel):
    """The asks of a `temporal` replay, by user and then by time."""

    asks: int
    kinds: dict[str, TargetKind]
    owners: str
    targets: str
    hits: dict[str, str]
    """Under "" the model's own, and under their names its ablations', for the first asks."""

    @classmethod
    def of(
        cls, whole: Outcomes, hits: dict[str, np.ndarray], kinds: dict[str, TargetKind]
    ) -> "Walk":
        return cls(
            asks=len(whole),
            kinds=kinds,
            owners=encode_ranks(np.diff(whole.owners, prepend=0)),
            targets=encode_ranks(np.minimum(whole.targets, CUTOFF)),
            hits={name: encode_ranks(table) for name, table in hits.items()},
        )

    def outcomes(self, ablation: str) -> Outcomes:
        hits = decode_ranks(self.hits[ablation]).reshape(-1, CUTOFF).astype(bool)
        targets, owners = (
            decode_ranks(self.targets),
            decode_ranks(self.owners).cumsum(dtype=np.int64),
        )
        return Outcomes(hits, targets[: len(hits)].astype(np.int64), owners[: len(hits)])


class Study(BaseModel):
    """Anything that was measured of one model on held-out users."""

    format: int = 2
    variant: str
    model_version: str
    dataset: str
    conditions: Conditions
    created: datetime
    users: int = Field(gt=0)
    machine: Machine

    def figures(self) -> dict[str, Any]:
        """Those that follow from the stored ones."""
        return {}

    def summary(self) -> dict[str, Any]:
        """As JSON values, with the conditions at the top level and without users' ranks."""
        ranks: Any = {"format": True, "ranks": True, "ablation_ranks": True}
        fields = self.model_dump(
            mode="json", exclude=ranks | {"walk": {"owners", "targets", "hits"}}
        )
        conditions = fields.pop("conditions")
        return fields | conditions | self.figures()


class Scored(Study):
    """What any replay gives, in process or through a server."""

    metrics: dict[str, float]
    intervals: dict[str, tuple[float, float]]
    """At 95%, for the metrics that are means over users."""
    latency: Latency
    users_per_second: float
    ranks: str = ""
    ablation_ranks: dict[str, str] = {}
    """A costly ablation may cover only the first of the users."""
    walk: Walk | None = Field(None, exclude_if=lambda value: value is None)
    """Under `temporal`, in place of the ranks."""

    @property
    def ablations(self) -> list[str]:
        return [name for name in (self.walk.hits if self.walk else self.ablation_ranks) if name]

    def outcomes(self, ablation: str = "") -> Outcomes:
        if self.walk:
            return self.walk.outcomes(ablation)
        return Outcomes.of_ranks(
            decode_ranks(self.ablation_ranks[ablation] if ablation else self.ranks)
        )

    @model_validator(mode="after")
    def _has_a_rank_for_each_user(self) -> "Scored":
        if self.walk:
            if (len(self.outcomes()), self.outcomes().users) != (self.walk.asks, self.users):
                raise ValueError(f"the hits are not those of {self.users} users")
            return self
        ablated = [len(decode_ranks(text)) for text in self.ablation_ranks.values()]
        prefixes = all(0 < count <= self.users for count in ablated)
        if len(decode_ranks(self.ranks)) != self.users or not prefixes:
            raise ValueError(f"the ranks are not those of {self.users} users")
        return self


class Record(Scored):
    """A replay in process. Its `users_per_second` is in batches, without the ablations."""

    recipe_hash: str
    seed: int
    trained_on: str
    """The fingerprint of the dataset version that the model learned from."""
    trained_in: str | None = None
    """The name of that dataset, if it is not the replayed one."""
    held_out_users: int
    """How many a full replay has."""
    candidates: int
    """The depth of retrieval, at which its recall is measured."""
    lm_changed_first: float | None = None
    """The share of users whose first item is not retrieval's."""
    lm: LmUse | None = None
    asked_users: int | None = None
    """With `--skip-misses`: for how many of the users the LM ran."""
    replay_seconds: float
    threads: int
    training: TrainingCost
    diagnostics: dict[str, Any] = {}

    @property
    def notes(self) -> list[str]:
        """How the data made the method depart from its usual form."""
        return [part["note"] for part in self.diagnostics.values() if "note" in part]


Kind = TypeVar("Kind", bound=Study)


def read_record(path: Path, kind: type[Kind]) -> Kind:
    return read_document(path, kind, "Run `lastword replay` again.")


def sound_records(paths: Iterable[Path]) -> list[Record]:
    """A damaged one is left out, with a warning."""
    records = []
    for path in paths:
        try:
            records.append(read_record(path, Record))
        except ArtifactError as error:
            log.warning("%s", error)
    return records


def write_record(path: Path, record: Study) -> bool:
    """Returns False, and writes nothing, if the file has the same replay of more users."""
    with suppress(ArtifactError):  # absent or damaged, so there is nothing to lose
        old = read_record(path, type(record))
        same = (old.model_version, old.conditions) == (record.model_version, record.conditions)
        if same and old.users > record.users:
            return False
    write_text(path, record.model_dump_json(indent=1) + "\n")
    return True


class RecordStore:
    """The records of one dataset's models."""

    def __init__(self, workspace: Workspace, dataset: str) -> None:
        self._workspace = workspace
        self._dataset = dataset
        self._folder = workspace.records(dataset)

    def save(self, record: Record) -> bool:
        """Returns False if a larger record of the same model and conditions was kept instead."""
        name = ".".join(map(str, record.conditions.model_dump().values()))
        path = self._folder / record.variant / record.model_version / f"{name}.json"
        self._folder.mkdir(parents=True, exist_ok=True)
        with FileLock(self._folder / ".lock"):
            return write_record(path, record)

    def of(self, model: Model) -> list[Record]:
        """Best first: on the current dataset version, `test`, its own `seen`, and the newest."""
        folder = self._folder / model.variant / model.replay_version
        current = self._current_fingerprint()
        return sorted(
            sound_records(folder.glob("*.json")),
            key=lambda record: (
                record.conditions.dataset_fingerprint != current,
                record.conditions.split != "test",
                record.conditions.since is not None,
                record.conditions.seen != model.reading.seen,
                -record.created.timestamp(),
            ),
        )

    def comparable(self, models: Sequence[Model]) -> list[Record]:
        """A record for each model, in order, all under the best conditions that they share."""
        held = [{record.conditions: record for record in self.of(model)} for model in models]
        if not held:
            return []
        for conditions in held[0]:
            if all(conditions in records for records in held):
                return [records[conditions] for records in held]
        current = self._current_fingerprint()
        lacking = [
            f"{model.variant}@{model.model_version}"
            for model, records in zip(models, held, strict=True)
            if not any(
                (c.dataset_fingerprint, c.split, c.seen) == (current, "test", model.reading.seen)
                for c in records
            )
        ] or [f"{model.variant}@{model.model_version}" for model in models]
        arguments = " ".join(dict.fromkeys(lacking))
        raise InputError(
            "A variant takes traffic only with a replay record on the same dataset version, "
            f"protocol, split and --seen mode as the other arms. There is none for {arguments}. "
            f"Run `lastword replay {arguments} --data {self._dataset}`."
        )

    def _current_fingerprint(self) -> str:
        return open_dataset(self._workspace, self._dataset).fingerprint
