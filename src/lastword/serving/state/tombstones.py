"""Takes erased users' tombstones through Redis to gateways on other nodes. None holds an id.

Shared storage would not do, as a node may cache that a file is not there.
"""

import threading
from pathlib import Path
from typing import Any

from lastword.core.workspace import Workspace
from lastword.data.traffic import stream_number
from lastword.serving.state.connection import key


class TombstoneSender:
    def __init__(self, client: Any, workspace: Workspace, dataset: str) -> None:
        self._client = client
        self._stream = key(dataset, "tombstones")
        self._folder = _folder(workspace, dataset)
        self._sent: dict[Path, int] | None = None
        self._sending = threading.Lock()

    def send(self) -> None:
        """Those that are new or changed. The first call replaces what the stream held."""
        with self._sending:
            found = {path: path.stat().st_mtime_ns for path in self._folder.glob("*.json")}
            writes = self._client.pipeline()
            if self._sent is None:
                writes.delete(self._stream)
            for path, _ in found.items() - (self._sent or {}).items():
                writes.xadd(self._stream, {"name": path.name, "content": path.read_text()})
            writes.execute()
            self._sent = found

    def restore(self) -> None:
        """Sends all of them again, if Redis has lost any."""
        with self._sending:
            if self._sent and self._client.xlen(self._stream) < len(self._sent):
                self._sent = None
        if self._sent is None:
            self.send()


class TombstoneMirror:
    """Takes an asyncio client, and keeps the tombstones in a workspace of the gateway's own."""

    def __init__(self, client: Any, workspace: Workspace, dataset: str) -> None:
        self._client = client
        self._stream = key(dataset, "tombstones")
        self._folder = _folder(workspace, dataset)
        self._folder.mkdir(parents=True)
        self._position = "0-0"

    async def catch_up(self) -> None:
        for position, fields in await self._client.xrange(self._stream, f"({self._position}"):
            if stream_number(position) > stream_number(self._position):  # calls overlap
                staged = self._folder / "staged"
                staged.write_text(fields["content"])
                staged.replace(self._folder / Path(fields["name"]).name)
                self._position = position


def _folder(workspace: Workspace, dataset: str) -> Path:
    return workspace.dataset(dataset) / "erased"
