"""What the user asks of a server, and what its replicas are told."""

import math
import re
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel

from lastword.core.errors import InputError
from lastword.core.hosts import is_loopback
from lastword.core.keys import key_in
from lastword.core.storage import digest, write_text
from lastword.core.workspace import Workspace
from lastword.data.dataset import Dataset, DatasetManifest
from lastword.data.traffic import stream_number
from lastword.llm.backends import Servers

STAGES = ("retrieval", "lm")
_MOST_REPLICAS = 256


class Replicas(NamedTuple):
    least: int
    most: int

    @property
    def scales(self) -> bool:
        return self.most > self.least


@dataclass(frozen=True)
class ServerOptions:
    host: str = "127.0.0.1"
    port: int = 8000
    """0 picks a free one."""
    redis_url: str | None = field(default=None, repr=False)
    ray_address: str | None = None
    gateway_replicas: int = 1
    gateways_per_node: int | None = None
    """With None, all run on the node that has the workspace."""
    retrieval_replicas: int | str | None = None
    """A number, or a range such as `1-4`. With None, retrieval may run in the gateways."""
    lm_replicas: int | str = 1
    scale_down_seconds: float = 300
    stage_cpus: float = 0
    retrieval_gpus: float | None = None
    lm_gpus: float | None = None
    artifacts: str | None = field(default=None, repr=False)
    """The URL of the bucket that the stages load from."""
    keep_live_days: float | None = None

    def __post_init__(self) -> None:
        for stage in STAGES:
            self.replicas(stage)
        for stage, share in self.gpus.items():
            if not (share == 0 or 0.001 <= share <= 1):
                raise InputError(
                    f"--{stage}-gpus is the share of one GPU that each replica reserves. "
                    "Give 0, or 0.001 to 1."
                )
        if not (self.stage_cpus == 0 or 0.001 <= self.stage_cpus <= 1024):
            raise InputError(
                "--stage-cpus is what each replica reserves. Give 0, or 0.001 to 1024."
            )
        if not 0 <= self.scale_down_seconds <= 86_400:
            raise InputError("--scale-down-seconds takes 0 to 86400.")
        if self.keep_live_days is not None and not 0 < self.keep_live_days <= 36_500:
            raise InputError("--keep-live-days takes a number of days above 0, such as 90.")

    @property
    def spread(self) -> bool:
        """Whether gateways may run on any node."""
        return self.gateways_per_node is not None

    @property
    def stages(self) -> tuple[str, ...]:
        """Those that are deployments. A second hop costs more than retrieval does."""
        placed = self.retrieval_gpus or self.stage_cpus or self.artifacts
        return STAGES if placed or self.retrieval_replicas is not None else ("lm",)

    @property
    def keep_live_seconds(self) -> int:
        """0 is for ever."""
        return math.ceil((self.keep_live_days or 0) * 86_400)

    def replicas(self, stage: str) -> Replicas:
        wanted = self.lm_replicas if stage == "lm" else self.retrieval_replicas
        given = "1" if wanted is None else str(wanted)
        found = re.fullmatch(r"\s*([0-9]{1,9})\s*(?:-\s*([0-9]{1,9})\s*)?", given)
        least, most = (int(found[1]), int(found[2] or found[1])) if found else (0, 0)
        if not 1 <= least <= most <= _MOST_REPLICAS:
            raise InputError(
                f"--{stage}-replicas can't be {given!r}. Give a number from 1 to "
                f"{_MOST_REPLICAS}, or a range to scale within, such as 1-4."
            )
        return Replicas(least, most)

    @property
    def gpus(self) -> dict[str, float]:
        """Each stage's share. Empty if none was given, which leaves it to the server."""
        if self.retrieval_gpus is None and self.lm_gpus is None:
            return {}
        return {"retrieval": self.retrieval_gpus or 0.0, "lm": self.lm_gpus or 0.0}


@dataclass(frozen=True, repr=False)
class Keys:
    api: str | None = None
    admin: str | None = None

    @classmethod
    def from_environment(cls, host: str) -> "Keys":
        keys = cls(key_in("LASTWORD_API_KEY"), key_in("LASTWORD_ADMIN_KEY"))
        if not is_loopback(host) and not (keys.api and keys.admin):
            raise InputError(
                f"Other machines can reach the host {host!r}, so it needs keys. "
                "Set both LASTWORD_API_KEY and LASTWORD_ADMIN_KEY, or use --host 127.0.0.1."
            )
        return keys


class DatasetVersion(BaseModel, frozen=True):
    """It brings its manifest, as importing the same files again rewrites the one on disk."""

    manifest: DatasetManifest
    catalog_checksum: str = ""
    """Names the catalog in the bucket, if there is one."""

    @cached_property
    def lineage_json(self) -> str:
        return self.manifest.lineage.model_dump_json()

    @cached_property
    def id(self) -> str:
        return digest([self.manifest.fingerprint, self.lineage_json])

    @property
    def recency(self) -> tuple[int, int, int, float]:
        lineage = self.manifest.lineage
        folded = stream_number(lineage.event_position), stream_number(lineage.catalog_position)
        return lineage.imported_at or 0, *folded, self.manifest.created.timestamp()


@dataclass(frozen=True, repr=False)
class ServerSpec:
    """Given to every replica, and to each one that replaces it."""

    workspace: Workspace
    version: DatasetVersion
    """The one that the server started on. Redis says which it serves now."""
    scratch: Path
    """A private folder on the node that has the workspace."""
    redis_url: str
    options: ServerOptions
    keys: Keys
    llm_servers: Servers = field(default_factory=Servers)
    standalone: bool = False
    """No `serve` process lends the port, so gateways open it."""

    @property
    def name(self) -> str:
        return self.version.manifest.name

    @property
    def log_file(self) -> Path:
        return self.workspace.server(self.name) / "server.log"

    def dataset(self, version: DatasetVersion) -> Dataset:
        """Read where it lies, so that an erasure leaves no copy behind."""
        folder = self.workspace.dataset(self.name) / "versions" / version.manifest.fingerprint
        return Dataset(folder, version.manifest)

    def note_served(self, version: DatasetVersion) -> None:
        """For `prune`, which must keep that version."""
        write_text(self.workspace.server(self.name) / "served", version.manifest.fingerprint)
