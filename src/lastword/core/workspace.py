"""The folder that holds everything Lastword stores."""

import os
import re
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from lastword.core.errors import InputError
from lastword.core.locks import locked

NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$"


def checked_name(name: str, kind: str) -> str:
    """Names become folder names, so they are kept to a safe alphabet."""
    if not re.fullmatch(NAME_PATTERN, name):
        raise InputError(
            f"{name!r} can't name a {kind}. Use up to 64 letters, digits, '.', '_' or '-', "
            "starting with a letter or digit."
        )
    return name


@dataclass(frozen=True)
class Workspace:
    root: Path

    @classmethod
    def locate(cls, home: str | Path | None = None) -> "Workspace":
        """`home`, else `LASTWORD_HOME`, else `./lastword-home`."""
        root = Path(home or os.environ.get("LASTWORD_HOME") or "lastword-home").expanduser()
        if root.exists() and not root.is_dir():
            raise InputError(f"The workspace {root} is a file. Give --home a folder.")
        return cls(root.resolve())

    def dataset(self, name: str) -> Path:
        return self._per_dataset("datasets", name)

    def models(self, dataset: str) -> Path:
        return self._per_dataset("models", dataset)

    def records(self, dataset: str) -> Path:
        return self._per_dataset("records", dataset)

    def benchmarks(self, dataset: str) -> Path:
        return self._per_dataset("benchmarks", dataset)

    def reports(self, dataset: str) -> Path:
        return self._per_dataset("reports", dataset)

    def logs(self, dataset: str) -> Path:
        """Served traffic, drained to Parquet."""
        return self._per_dataset("logs", dataset)

    def server(self, dataset: str) -> Path:
        """A server's own files, such as the private Redis's append-only file."""
        return self._per_dataset("servers", dataset)

    def retraining(self, dataset: str) -> Path:
        return self._per_dataset("retraining", dataset)

    def parts_in_use(self) -> AbstractContextManager[bool]:
        """Held while parts are made that no stored model names yet, so that `prune` spares them."""
        return locked(self.parts_lock, shared=True)

    @property
    def parts_lock(self) -> Path:
        # Inside the folder, as a benchmark's side workspace links to it.
        return self.parts / ".lock"

    @property
    def parts(self) -> Path:
        return self.root / "parts"

    @property
    def checkpoints(self) -> Path:
        return self.root / "checkpoints"

    @property
    def answer_cache(self) -> Path:
        return self.root / "caches" / "llm-answers.sqlite"

    @property
    def downloads(self) -> Path:
        return self.root / "downloads"

    def _per_dataset(self, folder: str, name: str) -> Path:
        return self.root / folder / checked_name(name, "dataset")
