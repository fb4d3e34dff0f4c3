"""What the user asks of a server, and what its replicas are told."""

import ipaddress
from dataclasses import dataclass, field
from pathlib import Path

from lastword.recommender.data.dataset import Dataset, DatasetManifest
from lastword.recommender.errors import InputError
from lastword.recommender.keys import key_in
from lastword.recommender.llm.backends import Servers
from lastword.recommender.workspace import Workspace


@dataclass(frozen=True)
class ServerOptions:
    host: str = "127.0.0.1"
    port: int = 8000
    """0 picks a free one."""
    redis_url: str | None = field(default=None, repr=False)
    ray_address: str | None = None
    gateway_replicas: int = 1
    retrieval_replicas: int = 1
    lm_replicas: int = 1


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


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


@dataclass(frozen=True, repr=False)
class Wiring:
    """Given to every replica, and to each one that replaces it."""

    workspace: Workspace
    manifest: DatasetManifest
    opened_at: int
    """Epoch milliseconds. The dataset still holds the users who were erased after this."""
    scratch: Path
    """A private folder on the machine that runs `serve`."""
    redis_url: str
    options: ServerOptions
    keys: Keys
    llm_servers: Servers = field(default_factory=Servers)

    @property
    def name(self) -> str:
        return self.manifest.name

    @property
    def snapshot(self) -> Path:
        """The dataset version that is served, safe from later imports and erasures."""
        return self.workspace.server(self.name) / "dataset"

    @property
    def log_file(self) -> Path:
        return self.workspace.server(self.name) / "server.log"

    def dataset(self) -> Dataset:
        return Dataset(self.snapshot, self.manifest)
